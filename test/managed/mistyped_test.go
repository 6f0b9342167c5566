package managed_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/lab"
)

// A release mistypes the Service's name, deletes the Service or mistypes the class. What serves stays, and a new pod
// becomes Ready only as a target.
func TestMistypedServiceReleasesNoPod(t *testing.T) {
	e := newEnv(t)
	e.deploy(1, "web", "api", "cart")
	ingress := e.ingress("shop", rule("", "Prefix /web web", "Prefix /api api"))
	misclassed := e.ingress("cart", rule("", "Prefix /cart cart"))
	e.Create(ingress, misclassed)
	apps := []lab.App{e.app("web"), e.app("api"), e.app("cart")}
	e.AwaitServing(apps...)
	e.Edit(ingress, func() { ingress.Spec.Rules[0].HTTP.Paths[0].Backend = backend("wbe") })
	e.Delete(lab.Service(e.NS, "api"))
	e.Edit(misclassed, func() { misclassed.Spec.IngressClassName = new("mistyped") })
	e.AwaitWarning(misclassed, "IngressClassMissing", "mistyped")
	e.AwaitWarning(ingress, "ServiceNotFound", "wbe")
	e.AwaitWarning(ingress, "ServiceNotFound", "api")
	e.Must(e.Podgate.Stop())
	e.Must(e.Podgate.StartAll(e.Ctx))

	for _, app := range apps {
		e.Must(e.Roll(e.Ctx, app))
	}
	e.AwaitPods("api", 2)
	database := lab.Pod(e.NS, "database")
	e.Create(database)
	e.AwaitOpen(database, "NotABackend")
	for _, app := range apps {
		pods, err := e.Pods(e.Ctx, e.NS, app.Name)
		e.Must(err)
		for _, pod := range pods {
			if c := lab.Condition(pod, lab.Gate); c.Status == corev1.ConditionTrue && c.Reason != "TargetHealthy" {
				t.Errorf("the gate of %s opened as %s", pod.Name, c.Reason)
			}
		}
		e.Eventually(func() error { return e.reaches("shop.example.com/"+app.Name, app.Name) })
	}
}
