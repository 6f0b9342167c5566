package model

import (
	"maps"
	"strconv"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// entryLife is how long after its time an entry of status.disruptedPods counts.
const entryLife = 2 * time.Minute

// budget is the workload's PodDisruptionBudget, which has the Service's selector.
type budget struct {
	status        policyv1.PodDisruptionBudgetStatus
	budgetVersion int
	budgetWoken   bool
	// counted are the pods that were Ready, and not terminating, when its controller last looked.
	counted []*pod
}

func (w *world) budgetObject() policyv1.PodDisruptionBudget {
	a := w.app
	return policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: appNamespace, Name: "web", ResourceVersion: strconv.Itoa(a.budgetVersion)},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"color": "red"}}},
		Status:     *a.status.DeepCopy(),
	}
}

func (w *world) setBudgetStatus(s policyv1.PodDisruptionBudgetStatus) {
	w.note("the budget allows %d, and does without %v", s.DisruptionsAllowed, sortedKeys(s.DisruptedPods))
	w.app.status = s
	w.app.budgetVersion++
	w.wakeBudget()
}

func (w *world) wakeBudget() {
	if a := w.app; a.MinAvailable > 0 && !a.budgetWoken {
		a.budgetWoken = true
		w.after(w.upTo(200*time.Millisecond), w.syncBudget)
	}
}

// syncBudget is the disruption controller.
func (w *world) syncBudget() {
	a := w.app
	a.budgetWoken, a.counted = false, nil
	s := policyv1.PodDisruptionBudgetStatus{DesiredHealthy: int32(a.MinAvailable), DisruptedPods: map[string]metav1.Time{}}
	for _, p := range w.appPods(func(p *pod) bool { return !p.terminating() && p.color == "red" }) {
		if p.isReady() {
			a.counted = append(a.counted, p)
		}
		if at, entered := a.status.DisruptedPods[p.Name]; entered && time.Since(at.Time) < entryLife {
			s.DisruptedPods[p.Name] = at
			w.after(entryLife-time.Since(at.Time), w.wakeBudget)
		} else if p.isReady() {
			s.CurrentHealthy++
		}
	}
	s.DisruptionsAllowed = max(0, s.CurrentHealthy-s.DesiredHealthy)
	if old := &a.status; s.DisruptionsAllowed != old.DisruptionsAllowed || s.CurrentHealthy != old.CurrentHealthy || !maps.Equal(s.DisruptedPods, old.DisruptedPods) {
		w.setBudgetStatus(s)
	}
}

// passesBudget is the API server's check of an eviction, which takes a disruption unless it is a dry run.
func (w *world) passesBudget(p *pod, dryRun bool) bool {
	a := w.app
	switch {
	case a.MinAvailable == 0 || p.terminating() || p.color != "red":
		return true
	case !p.isReady() && int(a.status.CurrentHealthy) >= a.MinAvailable:
		return true
	case a.status.DisruptionsAllowed == 0 || dryRun:
		return a.status.DisruptionsAllowed > 0
	}
	w.checkDisruption(p)
	s := w.budgetObject().Status
	s.DisruptionsAllowed--
	s.DisruptedPods[p.Name] = metav1.Now()
	w.setBudgetStatus(s)
	return true
}

func (a *workload) hasEntry(p *pod) bool {
	_, entered := a.status.DisruptedPods[p.Name]
	return entered
}

// checkDisruption is called when an eviction is granted, by the API server or by podgate. Pods that have
// failed or been deleted since the disruption controller last looked still count, as without podgate.
func (w *world) checkDisruption(evicted *pod) {
	a, remain := w.app, 0
	isGone := func(p *pod) bool { return a.hasEntry(p) || p.drain.Withdrawn() || p.asked != nil && p.asked.eviction }
	for _, p := range a.counted {
		if p != evicted && !isGone(p) {
			remain++
		}
	}
	w.reach(evictedBesideDrain, len(w.appPods(func(p *pod) bool { return p != evicted && p.drain != nil && !p.terminating() })) > 0)
	if remain < a.MinAvailable && evicted.isReady() && !isGone(evicted) {
		w.fail(budgetHolds, "the eviction of %s leaves %d pods", evicted, remain)
	}
}
