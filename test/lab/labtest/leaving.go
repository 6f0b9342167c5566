package labtest

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// EvictAndWait evicts pods as kubectl drain does, and waits until they are gone.
func (e *Env) EvictAndWait(pods ...*corev1.Pod) {
	e.T.Helper()
	e.Must(e.Lab.EvictAndWait(e.Ctx, pods...))
}

// AwaitBudget waits until a budget allows so many disruptions, and refreshes it in place.
func (e *Env) AwaitBudget(budget *policyv1.PodDisruptionBudget, allowed int32) {
	e.T.Helper()
	e.Must(e.Lab.AwaitBudget(e.Ctx, budget, allowed))
}

// AwaitDrained waits until no pod in NS is marked for a drain or parted from its ReplicaSet.
func (e *Env) AwaitDrained() {
	e.T.Helper()
	e.Eventually(func() error { return e.Drained(e.Ctx, e.NS) })
}
