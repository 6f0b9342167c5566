package pod

import (
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	paceRetry = 300 * time.Millisecond
	// paceQuiet is how long pacing may hold a gate before its condition says so.
	paceQuiet = 3 * time.Second
)

// pace holds a healthy pod's gate while deregistrations are behind, since opening it makes an old
// pod leave. A short delay is not worth a write.
func (g *Gates) pace(facts *gate.Facts, w *wait, v gate.Verdict) (_ gate.Verdict, worthWriting bool) {
	if v.Reason != api.ReasonTargetHealthy || g.mayRelease(facts) {
		return v, true
	}
	if w.pacedAt.IsZero() {
		w.pacedAt = facts.Now
	}
	held := facts.OrTimeout(gate.Verdict{
		Reason:  api.ReasonDeregistrationBehind,
		Message: v.Message + ", and waiting until the pods that are already leaving have been deregistered",
		Until:   facts.Now.Add(paceRetry),
	})
	return held, held.Open || facts.Now.Sub(w.pacedAt) >= paceQuiet
}

func (g *Gates) mayRelease(facts *gate.Facts) bool {
	for i := range facts.Memberships {
		if m := &facts.Memberships[i]; m.Status.State == targetgroup.Healthy && !g.opts.Targets.Release(&m.Binding) {
			return false
		}
	}
	return true
}
