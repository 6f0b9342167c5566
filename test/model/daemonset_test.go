package model

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A DaemonSet's Replicas are the nodes that it selects. It has either a Surge or some Unavailable.

func (a *workload) daemonSet() *appsv1.DaemonSet {
	d := &appsv1.DaemonSet{ObjectMeta: a.meta()}
	d.Spec.Selector, d.Status.DesiredNumberScheduled = a.selector(), int32(a.Replicas)
	d.Spec.UpdateStrategy.Type = appsv1.RollingUpdateDaemonSetStrategyType
	d.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
		MaxSurge: new(intstr.FromInt(a.Surge)), MaxUnavailable: new(intstr.FromInt(a.Unavailable)),
	}
	return d
}

func (w *world) createDaemon(set *podSet, node int) {
	w.createAppPod(set, w.app.template, fmt.Sprintf("web-%d-%d", node, len(w.app.pods)), node)
}

// daemonsOn returns a node's pods that are not terminating: that of an earlier template, and that of the current.
func (w *world) daemonsOn(set *podSet, node int) (old, updated *pod) {
	for _, p := range w.active(set) {
		switch {
		case p.place != node:
		case p.template == w.app.template:
			updated = p
		case old == nil || p.isReady() && !old.isReady():
			old = p
		}
	}
	return old, updated
}

// syncDaemonSet is the DaemonSet controller. It goes through the nodes in a new order each time, so after a
// refusal it may ask for another pod.
func (w *world) syncDaemonSet(set *podSet) {
	if acted := w.placeDaemons(set); acted {
		return
	}
	a := w.app
	var candidates []*pod
	changing := 0
	for _, node := range w.dice.Perm(a.Replicas) {
		switch old, updated := w.daemonsOn(set, node); {
		case old == nil:
			if a.Surge == 0 && !updated.isAvailable() {
				changing++
			}
		case updated.isAvailable():
			w.deleteFrom(set, old, daemonSetController)
		case updated != nil:
			changing++
		case old.isReady():
			candidates = append(candidates, old)
		default:
			changing++
			w.replaceDaemon(set, old)
		}
	}
	room := max(0, a.Surge+a.Unavailable-changing)
	for _, old := range candidates[:min(room, len(candidates))] {
		w.replaceDaemon(set, old)
	}
}

func (w *world) replaceDaemon(set *podSet, old *pod) {
	if w.app.Surge > 0 {
		w.createDaemon(set, old.place)
	} else {
		w.deleteFrom(set, old, daemonSetController)
	}
}

// placeDaemons gives each selected node a pod, and deletes those that are one too many. A terminating pod
// keeps its node.
func (w *world) placeDaemons(set *podSet) (acted bool) {
	for node := range w.app.Replicas {
		if len(w.appPods(func(p *pod) bool { return p.set == set && p.place == node })) == 0 {
			w.createDaemon(set, node)
			acted = true
		}
	}
	for _, p := range w.active(set) {
		old, updated := w.daemonsOn(set, p.place)
		if p.place >= w.app.Replicas || p != old && p != updated || p == old && updated != nil && !old.isReady() {
			w.deleteFrom(set, p, daemonSetController)
			acted = true
		}
	}
	return acted
}
