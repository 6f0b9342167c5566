package model

import appsv1 "k8s.io/api/apps/v1"

func (a *workload) statefulSet() *appsv1.StatefulSet {
	s := &appsv1.StatefulSet{ObjectMeta: a.meta()}
	s.Spec.Replicas, s.Spec.Selector = new(int32(a.Replicas)), a.selector()
	s.Spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
	s.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	if a.Kind == parallelStatefulSet {
		s.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	return s
}

func (p *pod) isAvailable() bool { return p != nil && p.isReady() && !p.terminating() }

// syncStatefulSet is the StatefulSet controller. With OrderedReady it does nothing while a pod that it wants is
// unready, not even repeat its request for that pod.
func (w *world) syncStatefulSet(set *podSet) {
	a := w.app
	ordered := a.Kind == orderedStatefulSet
	for i := range a.Replicas {
		p := w.ordinal(i)
		if p == nil {
			w.createAppPod(set, a.template, ordinalName(i), i)
		}
		if ordered && (!p.isAvailable() || p.set != set) {
			return
		}
	}
	if waits := w.deleteCondemned(set, ordered); waits {
		return
	}
	for i := a.Replicas - 1; i >= 0; i-- {
		switch p := w.ordinal(i); {
		case p.set == set && p.template != a.template && !p.terminating():
			w.deleteFrom(set, p, statefulSetController)
			return
		case p.set != set || !p.isAvailable():
			return
		}
	}
}

// deleteCondemned scales down from the highest ordinal, and reports whether the rollout must wait for that.
func (w *world) deleteCondemned(set *podSet, ordered bool) (waits bool) {
	condemned := w.appPods(func(p *pod) bool { return p.set == set && p.place >= w.app.Replicas })
	if len(condemned) == 0 {
		return false
	}
	if !ordered {
		for _, p := range condemned {
			if !p.terminating() {
				w.deleteFrom(set, p, statefulSetController)
			}
		}
		return set.deleting > 0
	}
	var highest, firstUnavailable *pod
	for _, p := range condemned {
		if highest == nil || p.place > highest.place {
			highest = p
		}
		if !p.isAvailable() && (firstUnavailable == nil || p.place < firstUnavailable.place) {
			firstUnavailable = p
		}
	}
	if !highest.terminating() && (highest.isReady() || highest == firstUnavailable) {
		w.deleteFrom(set, highest, statefulSetController)
	}
	return true
}
