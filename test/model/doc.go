// Package model checks podgate's real controllers against random histories, on a fake clock.
//
// The controllers run between a small model of the API server and the simulated load balancer, with
// its quirks drawn at random. Pods come, flap and go on a few shared names and addresses. Services
// and Ingresses are edited, renamed and broken, in bound, managed and companion mode. Each watch
// lags on its own, calls fail in every way, and the process dies, also in the middle of a call.
//
// # Invariants
//
// A fact counts once it is true and the leader's cache has been sent it.
//
//   - A gate opens only for a pod that was healthy in all its groups while it passed the check
//     itself. The exceptions are a pod that is no backend and 5 s old, a gate timeout, and a group
//     with no load balancer. An address's old health may also open a gate once AWS has left
//     targets out of a successful reply about that group, or if somebody else registered the
//     address since podgate last read the group.
//   - An open gate never closes.
//   - No stranger's target is removed, except from an exclusive group.
//   - No target of a suitable, bound pod is removed, unless an earlier pod's registration is being
//     replaced. A broken binding protects the targets that were registered for it.
//   - An unready target stays while its group has no healthy one.
//   - Nothing is registered without consent. A running leader may take the drift interval, and as
//     long as faults last, to see that a tag is gone. No group of a TargetGroupBinding is written.
//   - A target is in the ledger before it is registered.
//   - With no fault, a leaving pod is deregistered in about a second.
//   - Once faults stop, every gate that can open has, managed routes lead to their Services, and
//     each group holds the desired targets. While any Ingress is broken, live pods' targets may stay.
//   - Once every Ingress is deleted, no target, ledger record, finalizer, rule or managed group is
//     left, and no goroutine outlives the process.
//
// # Assumptions
//
// One process leads at a time. A call takes effect before its caller gives up, or never. A read
// trails a write by 2 s at most. Nodes as targets, firewalls, IPv6 and changing ports are not modelled.
//
// # Running it
//
// "make model" runs many histories and counts the states that they reach. "make model-mutants" shows
// that the test notices a broken safeguard. A failure prints its whole history. Its seed repeats the
// steps but not the order of goroutines, so it may take several runs to fail again.
package model
