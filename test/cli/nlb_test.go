package cli_test

import (
	"testing"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
)

func TestCommandsFollowAServiceThatBindsItsOwnGroup(t *testing.T) {
	e := labtest.New(t)
	e.AWS.SetCrossZone(e.NewGroup("shop-web-tcp", func(g *elbsim.GroupSpec) { g.Network = true }), true)
	svc := lab.Service(e.NS, "web-nlb")
	kubectl(e, "apply", "-f", example(t, "terraform/nlb/service.yaml"), "-f", example(t, "app.yaml"))
	e.Must(admin(e).run("status", "--wait", "--timeout=80s").want(0, "web-nlb:", "shop-web-tcp 2/2", "Healthy"))
	e.Must(admin(e).run("explain", "service/web-nlb").want(0, "shop-web-tcp"))

	for value, reason := range map[string]string{"8080=shop-web-tcp": "ServicePortNotFound", "http=": "InvalidAnnotation", "http=shop-web-tpc": "TargetGroupNotFound"} {
		e.Edit(svc, func() { lab.Binds(value)(svc) })
		e.AwaitWarning(svc, reason)
		e.Must(admin(e).run("explain", "service/web-nlb").want(2, reason))
		if got := admin(e).run("status"); !got.has(reason) {
			t.Errorf("with %q, status does not say %s", value, reason)
		}
	}
}
