package drain

import (
	"testing"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

func TestGateFor(t *testing.T) {
	healthy := topology.Gate{Type: api.Gate, Open: true, Reason: api.ReasonTargetHealthy}
	reopened := topology.Gate{Type: api.Gate, Open: true, Reason: api.ReasonDrained}
	for name, c := range map[string]struct {
		progress api.DrainProgress
		reopen   bool
		gate     topology.Gate
		want     api.Reason
	}{
		"waiting":                       {api.DrainProgress{Phase: api.DrainWaiting}, true, healthy, ""},
		"holding":                       {api.DrainProgress{Phase: api.DrainHolding, Withdrawn: true}, true, healthy, api.ReasonDraining},
		"done, for a StatefulSet":       {api.DrainProgress{Phase: api.DrainDone, Withdrawn: true}, true, healthy, api.ReasonDrained},
		"done, for a DaemonSet":         {api.DrainProgress{Phase: api.DrainDone, Withdrawn: true}, false, healthy, api.ReasonDraining},
		"done, and still a target":      {api.DrainProgress{Phase: api.DrainDone}, false, healthy, ""},
		"the last in one of its groups": {api.DrainProgress{Phase: api.DrainHolding, Withdrawn: true, StaysIn: []string{"a"}}, true, healthy, ""},
		"undone after it was reopened":  {api.DrainProgress{Phase: api.DrainUndoing}, true, reopened, api.ReasonDraining},
		"healthy again":                 {api.DrainProgress{Phase: api.DrainUndoing}, true, healthy, ""},
		"another controller's v1 gate":  {api.DrainProgress{Phase: api.DrainHolding, Withdrawn: true}, true, topology.Gate{Type: api.V1AnyGate}, ""},
	} {
		d := &api.Drain{DrainPlan: api.DrainPlan{Reopen: c.reopen}, DrainProgress: c.progress}
		var have api.Reason
		if v, decided := gateFor(d, c.gate); decided {
			have = v.Reason
		}
		if have != c.want {
			t.Errorf("%s: want %q, have %q", name, c.want, have)
		}
	}
}
