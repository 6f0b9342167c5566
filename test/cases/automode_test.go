package cases_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/controlplane"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// The cluster starts with neither controller's CRD. The stand-in never registers a pod that podgate's
// gate keeps unready, so a gate that waited for it would stop the test.
func TestAutoMode(t *testing.T) {
	e := newEnv(t, labtest.Flags("--companion"), labtest.OwnCluster(controlplane.Options{}))
	ungated := injection{hold: holdSeconds, grace: 30 + holdSeconds}
	e.Create(lab.Service(e.NS, "first"), e.lbcIngress("first", e.newClass("auto", "eks.amazonaws.com/alb").Name, "ip"))
	e.awaitInjection(replica(e.NS, "first"), ungated)

	e.StartLBC(lbc.StandInOptions{AutoMode: true, Poll: time.Second})
	web := lab.App{Namespace: e.NS, Name: "web", Group: e.NewGroup("web")}
	e.Create(lab.Service(e.NS, "web"), lbc.AutoModeBinding(e.NS, "web", web.Group))
	e.awaitInjection(replica(e.NS, "web"), ungated)

	e.run("held and drained pods roll behind Auto Mode's gate", func(e env) {
		e.Create(lab.Deployment(e.NS, "web", 1, lab.WithGate(lbc.AutoModeGatePrefix+"web")))
		e.AwaitServing(web)
		e.wantInjection(e.AwaitPods("web", 1)[0], ungated)
		e.NoFailures(e.RolloutUnderLoad(web, lab.OwnHook()))
		e.wantInjection(e.AwaitPods("web", 1)[0], untouched)
		e.NoFailures(e.RolloutUnderLoad(web))
	})

	e.run("a plain rollout takes no drain", func(e env) {
		app := lab.App{Namespace: e.NS, Name: "plain", Group: e.NewGroup("plain")}
		e.Create(lab.Service(e.NS, "plain"), lbc.AutoModeBinding(e.NS, "plain", app.Group))
		e.awaitInjection(replica(e.NS, "plain"), ungated)
		e.Create(lab.Deployment(e.NS, "plain", 2, lab.WithGate(lbc.AutoModeGatePrefix+"plain")))
		e.AwaitServing(app)
		before := e.metric(drainsStarted)
		e.NoFailures(e.RolloutUnderLoad(app))
		e.awaitMetric(before, drainsStarted)
	})

	e.run("a gate that a pod has anyway opens, and the pod is called unprotected", func(e env) {
		group := e.NewGroup("first")
		binding := lbc.AutoModeBinding(e.NS, "first", group)
		e.Create(binding)
		pod := e.pod("first", lab.WithGate(lab.Gate), lab.Annotate(requireBackend, "true"))
		e.AwaitOpen(pod, "LeftToAutoMode", lbc.AutoModeInjectLabel)
		e.awaitTargets(group, pod)
		e.AwaitWarning(binding, lbc.AutoModeInjectLabel)
	})

	e.run("beside a binding of LBC's with the same name, the gate waits for that alone", func(e env) {
		e.StartLBC(lbc.StandInOptions{})
		theirs := e.lbcGroup("of-lbc")
		e.Create(lbc.Binding(e.NS, "web", theirs))
		e.awaitInjection(replica(e.NS, "web"), protected)
		pod := e.pod("web-both", e.initialIn(theirs))
		e.AwaitClosed(pod, `"of-lbc"`)
		e.pass(theirs, pod)
		e.AwaitOpen(pod, "TargetHealthy")
		e.AwaitCondition(pod, corev1.PodReady, corev1.ConditionTrue)
	})

	// RBAC allows no write to Auto Mode's bindings, and the lab fails a test in which it refuses one.
	e.wantNoWrite(e.AWS)
}
