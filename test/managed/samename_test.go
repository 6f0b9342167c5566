package managed_test

import (
	"testing"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// An Ingress still sends to its former backend, since the next one is not ready. A TargetGroupBinding
// of the same name does not make podgate forget that.
func TestBindingOfTheSameNameLeavesAnIngressAlone(t *testing.T) {
	e := newEnv(t, labtest.Flags("--companion"), labtest.Stopped())
	e.Must(lbc.InstallCRD(e.Ctx, e.ControlPlane))
	e.Must(e.Podgate.StartAll(e.Ctx))
	e.deploy(1, "blue")
	ingress := e.ingress("shop", rule("", "Prefix / blue"))
	e.Create(ingress, lab.Service(e.NS, "green"), lab.Deployment(e.NS, "green", 1, probed, lab.Unready()))
	e.AwaitServing(e.app("blue"))
	e.Edit(ingress, func() { ingress.Spec.Rules[0].HTTP.Paths[0].Backend = backend("green") })
	e.app("green")

	binding := lbc.Binding(e.NS, "shop", e.NewGroup("theirs"))
	e.Create(binding)
	e.AwaitWarning(binding, "ServiceNotFound")
	pod := lab.Pod(e.NS, "late", probed, lab.Label(lab.AppLabel, "blue"))
	e.Create(pod)
	if c := e.AwaitOpen(pod); c.Reason != "TargetHealthy" {
		t.Errorf("the gate opened as %s: %s", c.Reason, c.Message)
	}
}
