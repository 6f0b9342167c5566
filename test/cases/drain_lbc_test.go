package cases_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// bindByLBC is bind for a group that LBC fills.
func (e env) bindByLBC(edits ...func(*corev1.Service)) string {
	e.T.Helper()
	group := e.lbcGroup(e.NS)
	e.Create(lab.Service(e.NS, "web", edits...), lbc.Binding(e.NS, "web", group))
	return group
}

func publishUnready(s *corev1.Service) { s.Spec.PublishNotReadyAddresses = true }

// Beside LBC every kind of pod leaves its group first, with nothing for its user to prepare.
func TestEveryShapeRollsBesideLBC(t *testing.T) {
	e := newCompanion(t, labtest.Flags("--nlb-hold="+labtest.Hold.String()))
	e.SkipSockets()
	rolls := func(e env, group string, old []*corev1.Pod, roll func()) {
		began := time.Now()
		e.NoFailures(e.whileLeaving(group, roll, old...))
		e.wantAlwaysHealthy(group, len(old)-1, began)
		e.awaitNoLeftovers()
		e.wantNoWarningAtAll("FailedDelete")
	}
	rollsDeployment := func(e env, group string, edits ...lab.PodEdit) {
		old := e.serveIn(group, lab.Deployment(e.NS, "web", 2, edits...), 2)
		rolls(e, group, old, func() { e.Must(e.Roll(e.Ctx, e.web(group))) })
	}
	e.together(map[string]func(env){
		"required-label": func(e env) {
			e.enforce(updates, "has(object.metadata.labels) && 'app' in object.metadata.labels")
			rollsDeployment(e, e.bindByLBC(), lab.OwnHook())
		},
		"unready-addresses": func(e env) { rollsDeployment(e, e.bindByLBC(publishUnready)) },
		"unready-own-hook":  func(e env) { rollsDeployment(e, e.bindByLBC(publishUnready), lab.OwnHook()) },
		"statefulset": func(e env) {
			group, set := e.bindByLBC(), e.orderedSet(2, lab.OwnHook())
			rolls(e, group, e.serveIn(group, set, 2), func() { e.rollSet(set, &set.Spec.Template) })
		},
		"daemonset-proxy": func(e env) {
			group := e.NewGroup(e.NS, protocol("TCP"), func(g *elbsim.GroupSpec) {
				g.Attributes = map[string]string{"load_balancing.cross_zone.enabled": "true"}
			})
			e.Create(lab.Service(e.NS, "web"), lbc.Binding(e.NS, "web", group))
			set := lab.DaemonSet(e.NS, "web", lab.ExecHook("/wait-shutdown"), withGrace(300))
			rolls(e, group, e.serveIn(group, set, len(lab.Zones)), func() { e.rollSet(set, &set.Spec.Template) })
		},
	})
	e.wantNoWrite(e.AWS)
}

// Any policy may select any label, so a pod keeps them all, and podgate lists nothing for it.
func TestDrainKeepsEveryLabelAndListsNothing(t *testing.T) {
	e := newCompanion(t, longDrains())
	group := e.bindByLBC()
	e.Create(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: e.NS, Name: "deny"}})
	pods := e.serveIn(group, lab.Deployment(e.NS, "web", 3, lab.OwnHook()), 3)
	began := time.Now()
	for _, pod := range pods[1:] {
		before := pod.DeepCopy()
		e.evictLater(pod)
		e.awaitPhase(pod, "holding")
		for key, value := range before.Labels {
			if pod.Labels[key] != value {
				t.Errorf("%s has lost the label %s", pod.Name, key)
			}
		}
	}
	// A new leader lists each resource once, to check its cache.
	lists := map[string]int{}
	for _, read := range e.KubeCalls(began).Reads {
		if read.Verb == "list" && !strings.Contains(read.URI, "continue=") {
			path, _, _ := strings.Cut(read.URI, "?")
			lists[path]++
		}
	}
	for path, n := range lists {
		if n > 1 {
			t.Errorf("podgate listed %s %d times", path, n)
		}
	}
}

// LBC takes such a target for one that is on its way out, and never deregisters it. It gets no new requests.
func TestDrainDoesNotWaitForAnUnhealthyDrainingTarget(t *testing.T) {
	e := newCompanion(t, labtest.Flags("--nlb-hold="+labtest.Hold.String()))
	group := e.NewGroup("web", protocol("TCP"))
	e.Create(lab.Service(e.NS, "web"), lbc.Binding(e.NS, "web", group))
	pods := e.serveIn(group, lab.Deployment(e.NS, "web", 2, lab.OwnHook()), 2)
	e.AWS.Force(group, lab.Address(pods[0]), elbsim.UnhealthyDraining)
	e.EvictAndWait(pods[0])
	e.awaitEvent(pods[0], "Drained")
	e.wantWarnings(pods[0], 0)
}

// An LBC that reads Endpoints never sees a mark. The drain ends long before its timeout, and says why.
func TestMarkThatBringsNoDeregistrationEndsTheDrain(t *testing.T) {
	e := newEnv(t, labtest.Flags("--companion", "--drain-timeout=1h"), labtest.Stopped()).within(4 * time.Minute)
	e.StartLBC(lbc.StandInOptions{ReadsEndpoints: true})
	e.start()
	pods := e.serveIn(e.bindByLBC(), e.orderedSet(2, lab.OwnHook()), 2)
	e.EvictAndWait(pods[1])
	e.AwaitWarning(pods[1], "DrainIncomplete", "--enable-endpoint-slices")
	e.awaitMetric(1, drainsEnded, "outcome", "NotDeregistered")
	e.wantNoEvent(pods[1], "Drained")
	e.awaitNoLeftovers()
}

// While podgate is down a slice's next update loses its marks, and LBC registers the pods again. Their holds start anew.
func TestMarksLostWhilePodgateIsDownAreMadeAgain(t *testing.T) {
	e := newCompanion(t)
	e.SkipSockets()
	group := e.bindByLBC()
	e.healthyPod("web-stays")
	done, holding := e.healthyPod("web-done", lab.OwnHook()), e.healthyPod("web-holding", lab.OwnHook())
	isHealthy := func(pod *corev1.Pod) bool { return slices.Contains(e.AWS.Healthy(group), lab.Address(pod)) }

	e.NoFailures(e.whileLeaving(group, func() {
		e.evictLater(done)
		e.awaitPhase(done, "done")
		e.evictLater(holding)
		e.awaitPhase(holding, "holding")
		e.Podgate.Kill()
		e.pod("web-new")
		e.await("LBC to register the pods again", func() bool { return isHealthy(done) && isHealthy(holding) })

		e.start()
		// Until then the API server lets a request for this pod pass, as it did while podgate was down.
		e.awaitPod(done, "its drain taken up again", func() bool { return done.Labels[lab.DrainingLabel] != "done" })
		e.EvictAndWait(done, holding)
	}, done, holding))
	e.wantOutBeforeStopping(group, labtest.Hold, done, holding)
	e.awaitNoLeftovers()
}
