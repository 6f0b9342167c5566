package cases_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
)

func healthyAfter(delay time.Duration) func(*elbsim.Config) {
	return func(c *elbsim.Config) { c.HealthyMin, c.HealthyMax = delay, delay }
}

// One replica rolls, and health takes longer than the hold: there is a healthy target at every instant.
func TestOneReplicaRollsWithSlowHealth(t *testing.T) {
	e := newEnv(t)
	app, old := e.serve("web", 1)
	e.AWS.Update(healthyAfter(labtest.Hold + time.Second))
	e.NoFailures(e.RolloutUnderLoad(app))
	e.wantHealthyBeforeRemoval(app.Group, e.AwaitPods("web", 1)[0], old[0])
}

// Scale-down, eviction or a plain delete under load: deregistered within the hold; no failed request.
func TestLeavingPodsDropNoRequest(t *testing.T) {
	e := newEnv(t)
	app, _ := e.serve("web", 3)
	for _, step := range []struct {
		name  string
		leave func(env)
	}{
		{"scale-down", func(e env) { e.Must(e.Scale(e.Ctx, app, 2)) }},
		{"eviction", func(e env) { e.evictWhenAllowed(e.AwaitPods("web", 2)[0]) }},
		{"delete", func(e env) { e.Delete(e.AwaitPods("web", 2)[0]) }},
	} {
		e.run(step.name, func(e env) {
			e.NoFailures(e.UnderLoad(app, func() { step.leave(e); e.AwaitPods("web", 2) }))
		})
	}
	e.awaitMetric(3, "podgate_deregister_lag_seconds")
	e.awaitMetric(0, "podgate_hold_overruns_total")
}

// The kubelet shuts a pod down, or it fails, with no deletion timestamp: it is deregistered.
func TestPodThatEndsByItselfIsDeregistered(t *testing.T) {
	e := newEnv(t)
	group := e.expose("web")
	failing, shutDown := e.pod("web-failing"), e.healthyPod("web-shutdown")
	e.AwaitOpen(failing)

	e.Must(e.Nodes.Fail(failing))
	e.awaitTargets(group, shutDown)
	// It is the last target, which would stay if it were only unready.
	e.Must(e.Nodes.Shutdown(shutDown))
	e.awaitTargets(group)
}

// Every probe fails at once and recovers: the targets stay, with a Warning, and Ready returns without AWS.
func TestLastTargetsStayWhenAllProbesFail(t *testing.T) {
	e := newEnv(t)
	app, pods := e.serve("web", 3)
	setReady := func(ready bool) {
		for _, pod := range pods {
			e.Must(e.Nodes.SetReady(pod, ready))
		}
	}
	setReady(false)
	e.AwaitWarning(e.ingress("web"), "LastTargetsKept", "fail open")
	e.keepsTargets(app.Group, addresses(pods...)...)

	e.AWS.SetHook(elbsim.Always(elbsim.Fault{Code: "InternalFailure"}))
	setReady(true)
	for _, pod := range pods {
		e.awaitReady(pod)
	}
	e.wantRegisteredOnce(app.Group, pods...)
}

// One pod's probe fails while another serves: it is taken out, and put back when it recovers.
func TestOneUnreadyPodIsTakenOut(t *testing.T) {
	e := newEnv(t)
	app, pods := e.serve("web", 2)
	e.Must(e.Nodes.SetReady(pods[0], false))
	e.awaitTargets(app.Group, pods[1])
	e.Must(e.Nodes.SetReady(pods[0], true))
	e.AwaitServing(app)
}

// The backend changes to another Service with the same pods: nothing is deregistered.
func TestNewBackendWithTheSamePodsRemovesNothing(t *testing.T) {
	e := newEnv(t)
	app, pods := e.serve("web", 2)
	ingress := e.ingress("web")
	// The Ingress goes first, so for a moment it names a Service that has no slice, or is not there.
	e.Edit(ingress, func() { ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = "renamed" })
	e.Create(lab.Service(e.NS, "renamed", func(s *corev1.Service) { s.Spec.Selector[lab.AppLabel] = "web" }))
	e.Delete(lab.Service(e.NS, "web"))

	e.wantRegisteredOnce(app.Group, append(pods, e.healthyPod("web-late"))...)
}

// A Service's selector flips to other Ready pods: the new targets are healthy before the old ones go.
func TestSelectorFlipDropsNoRequest(t *testing.T) {
	e := newEnv(t)
	group := e.expose("web")
	green := e.pod("green", optOut(), e.initialIn(group))
	blue := e.healthyPod("web")
	load, err := e.Load(e.Ctx, group)
	e.Must(err)
	defer load.Stop()

	service := lab.Service(e.NS, "web")
	e.Edit(service, func() { service.Spec.Selector[lab.AppLabel] = "green" })
	e.awaitTargets(group, blue, green)
	e.keepsTargets(group, addresses(blue, green)...)
	e.pass(group, green)
	e.awaitTargets(group, green)
	e.wantHealthyBeforeRemoval(group, green, blue)
	e.NoFailures(load.Stop())
}

// AWS is out for longer than a leaving pod's hold: that is counted, and the pod gets a Warning.
func TestHoldOverrunIsReported(t *testing.T) {
	e := newEnv(t)
	group := e.expose("web")
	pod := e.healthyPod("web", lab.Annotate(lab.HoldAnnotation, "1s"))
	e.AWS.SetHook(elbsim.Always(elbsim.Fault{Code: "InternalFailure"}))
	e.Delete(pod)
	e.AwaitGone(pod)

	e.AWS.SetHook(nil)
	e.awaitTargets(group)
	e.AwaitWarning(pod, "HoldOverrun", `"web"`, lab.HoldAnnotation)
	e.awaitMetric(1, "podgate_hold_overruns_total")
}

// A forced delete skips the hold, which podgate cannot prevent: it deregisters, and says so.
func TestForcedDeleteIsReported(t *testing.T) {
	e := newEnv(t)
	group := e.expose("web")
	pod := e.healthyPod("web", withHold())
	e.forceDelete(pod)
	e.awaitTargets(group)
	e.AwaitWarning(pod, "HoldOverrun", "forced")
}
