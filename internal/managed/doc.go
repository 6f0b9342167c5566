// Package managed gives Ingresses their target groups, listener rules and firewall rules, on a load
// balancer that somebody else owns. Targets and gates are not its concern: it answers which groups
// an Ingress has, and from there they are treated like bound ones.
//
// One loop does the work, in passes. A pass reads what is wanted from the cache (intent.go), settles
// who holds each route (claims.go), brings each listener in line (listener.go, swap.go), collects
// garbage (garbage.go), and publishes an answer for each Ingress (answer.go).
//
// It keeps these rules:
//
//   - All that must survive a crash is in AWS, as tags and as the rules themselves.
//   - It changes only what has this cluster's tag.
//   - Traffic leaves a group that serves only for one that is healthy.
//   - What cannot be read or resolved stays as it is.
//   - With no managed class it calls nothing.
package managed
