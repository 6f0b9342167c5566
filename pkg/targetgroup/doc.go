// Package targetgroup keeps ELBv2 target groups in step with what its callers want, and reports
// each target's health. It knows nothing of Kubernetes.
//
// Callers, called claimants, [Manager.Declare] the targets that they want. A group holds the union
// of all claims on it. The Manager works in the background; no method but Run and ReadHealth waits for AWS.
//
// It keeps these rules:
//
//   - It removes only targets that it registered or adopted, unless a claim is exclusive. It writes
//     each target to the [Ledger] before registering it, so that this holds across a crash.
//   - A group has one write in flight, and a removal waits for nothing else: not for a queued
//     registration, the ledger or a read.
//   - An error means "unknown, keep what is there", never "empty".
//   - Health belongs to a target's owner, not to its address. A new owner of an old address is
//     deregistered, registered again, and reported healthy only once that must be its own doing.
//   - A group is polled only while somebody waits for an answer, and fast only around the time
//     that its targets usually take.
//
// A [Directory] finds groups by ARN or name, with their tags, and keeps them fresh.
package targetgroup
