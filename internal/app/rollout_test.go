package app_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/test/lab/elbsim"
)

// When more Deployments roll than AWS's write limit can serve, registrations wait and
// deregistrations do not. The times are virtual, so they do not depend on the machine.
func TestDeregistrationKeepsUpWithAFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, o := newFleet(elbsim.Reference())
		out := rollFleet(t, f, f.world(o), o, 70, 2, func(d *deployment) { f.Ingress(d.name, d.name+":80", d.group) })
		if percentile(out.deregisterLags, 100) > time.Second || percentile(out.gateLags, 50) > 2*time.Second || out.throttled > 0 {
			t.Error(out)
		}
	})
}
