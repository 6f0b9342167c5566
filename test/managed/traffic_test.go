package managed_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/podgate/podgate/test/lab"
)

func TestRolloutDropsNothing(t *testing.T) {
	e := newEnv(t)
	ingress := e.ingress("web", rule("", "Prefix / web"))
	e.deploy(3, "web")
	e.Create(ingress)
	app := e.app("web")
	e.AwaitServing(app)
	e.underLoad("/", func() {
		e.Must(e.Roll(e.Ctx, app))
		e.AwaitServing(app)
		e.Must(lab.Sleep(e.Ctx, time.Until(e.QuietAt(app.Group))))
	})
	for _, pod := range e.AwaitPods("web", 3) {
		e.AwaitOpen(pod, "TargetHealthy")
	}
}

func (e *env) awaitGroupGone(arn string) {
	e.T.Helper()
	e.Eventually(func() error {
		if slices.ContainsFunc(e.AWS.Groups(), func(g types.TargetGroup) bool { return *g.TargetGroupArn == arn }) {
			return errors.New(arn + " still exists")
		}
		return nil
	})
}

// TestSwapDropsNothing also replaces the old backend's pods while the swap waits, when no Ingress
// names their Service any more.
func TestSwapDropsNothing(t *testing.T) {
	e := newEnv(t)
	ingress := e.ingress("web", rule("", "Prefix / blue"))
	e.Create(ingress, lab.Service(e.NS, "green"))
	e.deploy(2, "blue")
	blue := e.app("blue")
	e.AwaitServing(blue)
	e.underLoad("/", func() {
		e.Edit(ingress, func() { ingress.Spec.Rules[0] = rule("", "Prefix / green") })
		e.AwaitWarning(ingress, "BackendSwapWaiting", "green")
		e.Must(e.Roll(e.Ctx, blue))
		e.AwaitServing(blue)
		e.Eventually(func() error { return e.reaches("x/", "blue") })

		e.Create(lab.Deployment(e.NS, "green", 2, probed))
		e.awaitGroupGone(blue.Group)
	})
	e.Must(e.reaches("x/", "green"))
}

// TestRenameDropsNothing does what a chart upgrade does when a Service's name changes.
func TestRenameDropsNothing(t *testing.T) {
	e := newEnv(t)
	ingress := e.ingress("web", rule("", "Prefix / web"))
	e.Create(ingress)
	e.deploy(2, "web")
	old := e.app("web")
	e.AwaitServing(old)
	e.underLoad("/", func() {
		renamed := lab.Service(e.NS, "web")
		renamed.Name = "renamed"
		e.Create(renamed)
		e.Edit(ingress, func() { ingress.Spec.Rules[0] = rule("", "Prefix / renamed") })
		e.Delete(lab.Service(e.NS, "web"))
		e.awaitGroupGone(old.Group)
	})
}
