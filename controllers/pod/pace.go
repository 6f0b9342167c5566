package pod

import (
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// paceQuiet is how long pacing may keep a gate closed before its condition says so.
const paceQuiet = 3 * time.Second

// pace keeps a healthy pod's gate closed while deregistrations are behind, since opening it makes an old
// pod leave. A short delay is not worth a write.
func (r *Reconciler) pace(facts *gate.Facts, w *wait, v gate.Verdict) (_ gate.Verdict, worthWriting bool) {
	if v.Reason != api.ReasonTargetHealthy {
		return v, true
	}
	healthy := healthyIn(facts)
	if r.Targets.ReserveRemovals(healthy) {
		return v, true
	}
	if w.pacedAt.IsZero() {
		w.pacedAt = facts.Now
	}
	paced := facts.OrTimeout(gate.Verdict{
		Problem: *problem.New(api.ReasonDeregistrationBehind, "%s, and waiting until the pods that are already leaving have been deregistered", v.Cause),
		Until:   facts.Now.Add(r.Targets.RetryAfter(healthy)),
	})
	return paced, paced.Open || facts.Now.Sub(w.pacedAt) >= paceQuiet
}

func healthyIn(facts *gate.Facts) (healthy []*binding.Binding) {
	for i := range facts.Memberships {
		if m := &facts.Memberships[i]; m.Status.State == targetgroup.Healthy {
			healthy = append(healthy, &m.Binding)
		}
	}
	return healthy
}
