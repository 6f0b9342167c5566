// Package model checks podgate's real controllers and webhook handler against random histories, on a
// fake clock.
//
// They run between a small model of the API server and the simulated load balancer, with its quirks
// drawn at random. In every history each watch may lag on its own, calls may fail in every way, and a
// process may die, also in the middle of a call. There are two kinds of history, each in bound, managed
// and companion mode.
//
// # Targets and gates
//
// Pods come, flap and go on a few shared names and addresses. Services and Ingresses are edited, renamed
// and mistyped. Groups are missing or denied for good, the ledger is the first release's, or another
// cluster's is restored. A Service may name groups itself, share them with an Ingress or take them over
// from one; what is said of an Ingress below holds for it too. Some histories have more tenants: a healthy
// one, one whose pods are in up to 20 groups, one whose removals are denied in up to 40, and one that
// names up to 120 that do not exist.
//
// A fact counts once it is true and the leader's cache has been sent it.
//
//   - A gate opens only for a pod that was healthy in all its groups while it passed the check itself.
//     The exceptions are a gate timeout, a group with no load balancer, and a pod that is no backend,
//     if it is 5 s old or its Service 15 s. An address's old health may open one gate: that of a pod
//     which was ready there while podgate could not know of the target, because a reply had left it out
//     or somebody else had registered it.
//   - A mistyped Service name holds the gates of the Service that was meant, for as long as one of its
//     pods is a target of that Ingress, with the labels that it was registered with.
//   - An open gate never closes.
//   - No stranger's target is removed, except from an exclusive group. No target in another cluster's
//     record is removed from any.
//   - No target of a suitable, bound pod is removed, unless an earlier pod's registration is being
//     replaced. A broken binding protects the targets that were registered for it, and its managed route.
//   - An unready target stays while its group has no healthy one.
//   - Nothing is registered without consent. A running leader may take the drift interval, and as
//     long as faults last, to see that a tag is gone. No group of a TargetGroupBinding is written.
//   - A target is in the ledger before it is registered. The first release reads no record that names a Service.
//   - With no fault that reaches everybody, a leaving pod is deregistered in about a second, and a healthy
//     tenant's gate opens within a few seconds of its health, whatever the other tenants do. Beside
//     tenants with many groups, each group may take 1.25 s more, for its turn in the call budget.
//   - Once faults stop, every gate that can open has, managed routes lead to their Services, and each
//     group that IAM lets podgate write holds the desired targets. A live pod's target may stay for a
//     broken Ingress of its namespace that stands for that group. A pod may wait, and stay a target, for
//     an Ingress that led to pods like it, and that is broken or has a Service that selects no pod. After a
//     restart, that may be any Ingress that the ledger has in one record with such a pod.
//   - Once every Ingress is deleted, no target, ledger record, finalizer, rule or managed group is
//     left, and no goroutine outlives the process.
//
// # Leaving pods
//
// One history in five has a Deployment, a StatefulSet or bare pods, with the hold, a short sleep, a hook of
// their own or none, and maybe a disruption budget. It is rolled and scaled, and its pods are deleted and
// evicted, several at once, by force and as dry runs. Each request reaches one of two or three replicas,
// which have caches of their own.
//
//   - podgate deletes only a pod that somebody asked to delete, by UID, and with that caller's grace period.
//   - A drain ends only once the pod will serve for a whole hold after its last deregistration. The
//     exceptions are the timeout, a person's delete that has waited as long as a webhook can, a group's last
//     healthy target with no successor on its way, and a pod that cannot leave its Service in companion mode.
//     None of them may be reported as drained. Two replies that leave out a target which another controller
//     removes may pass for its removal.
//   - With no fault, a pod that leaves without a drain does not stop while it gets traffic. That excepts a
//     forced delete, the garbage collector's, a Recreate rollout, and a last pod whose owner allows no
//     surge. A pod that has not been Ready for a second counts only beside one that has.
//   - With no fault, a Deployment that can surge keeps a healthy target, if two replicas answer.
//   - No eviction exceeds a budget. As without podgate, a pod counts until the disruption controller has
//     seen it fail or be deleted.
//   - Every drain ends, by its timeout if podgate runs, and well before if nothing is wrong.
//   - A dry run changes nothing. It passes at once, as an urgent request does, and no controller's is kept waiting.
//   - A draining pod keeps a controller that selects it.
//
// # Assumptions
//
// One process leads at a time. A call takes effect before its caller gives up, or never. A read trails a
// write by 2 s at most. Nodes, Network Load Balancers, firewalls, zones, IPv6, changing ports, DaemonSets,
// Rollouts, volumes, NetworkPolicies and budgets with maxUnavailable are not modelled.
//
// # Running it
//
// "make model" runs many histories and counts the states that they reach; MODEL_FLAGS=-model.drains=1 makes
// all of them about leaving pods. "make model-mutants" shows that the test notices a broken safeguard. A
// failure prints its whole history. Its seed repeats the steps but not the order of goroutines, so it may
// take several runs to fail again.
package model
