package pod

import (
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	paceRetry = 300 * time.Millisecond
	// paceQuiet is how long pacing may keep a gate closed before its condition says so.
	paceQuiet = 3 * time.Second
)

// pace keeps a healthy pod's gate closed while deregistrations are behind, since opening it makes an old
// pod leave. A short delay is not worth a write.
func (r *Reconciler) pace(facts *gate.Facts, w *wait, v gate.Verdict) (_ gate.Verdict, worthWriting bool) {
	if v.Reason != api.ReasonTargetHealthy || r.mayOpen(facts) {
		return v, true
	}
	if w.pacedAt.IsZero() {
		w.pacedAt = facts.Now
	}
	paced := facts.OrTimeout(gate.Verdict{
		Problem: *problem.New(api.ReasonDeregistrationBehind, "%s, and waiting until the pods that are already leaving have been deregistered", v.Cause),
		Until:   facts.Now.Add(paceRetry),
	})
	return paced, paced.Open || facts.Now.Sub(w.pacedAt) >= paceQuiet
}

func (r *Reconciler) mayOpen(facts *gate.Facts) bool {
	var healthy []*binding.Binding
	for i := range facts.Memberships {
		if m := &facts.Memberships[i]; m.Status.State == targetgroup.Healthy {
			healthy = append(healthy, &m.Binding)
		}
	}
	return r.Targets.ReserveRemovals(healthy)
}
