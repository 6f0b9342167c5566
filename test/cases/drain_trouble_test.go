package cases_test

import (
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// inTwoGroups serves a Deployment's only pod in a group that it shares with a bare pod, and in one of its own.
func (e env) inTwoGroups() (shared, own string, pod *corev1.Pod) {
	e.T.Helper()
	shared, own = e.bind(), e.NewGroup(e.NS+"-own")
	only := lab.Service(e.NS, "only", func(s *corev1.Service) { s.Spec.Selector = map[string]string{"only": "yes"} })
	e.Create(only, lab.Ingress(e.NS, "only", own))
	pod = e.serveIn(own, lab.Deployment(e.NS, "web", 1, lab.OwnHook(), lab.Label("only", "yes")), 1)[0]
	e.healthyPod("web-peer")
	return shared, own, pod
}

// A drain that cannot go as planned still saves the requests that can be saved, and says what it could not.
func TestDrainInTroubleSavesWhatItCan(t *testing.T) {
	e := newCompanion(t, labtest.Flags("--drain-timeout=30s"))
	e.SkipSockets()
	e.together(map[string]func(env){
		"last-in-one": func(e env) {
			shared, _, pod := e.inTwoGroups()
			e.refuseNewPods()
			e.NoFailures(e.whileLeaving(shared, func() { e.EvictAndWait(pod) }, pod))
			e.AwaitWarning(pod, "DrainIncomplete", "no successor")
		},
		"deadline": func(e env) {
			shared, own, pod := e.inTwoGroups()
			e.AWS.SetHook(elbsim.Always(elbsim.Fault{Code: "InvalidTarget"}).On(register).For(own))
			e.NoFailures(e.whileLeaving(shared, func() { e.EvictAndWait(pod) }, pod))
			e.AwaitWarning(pod, "requests may fail")
		},
		"http-500": func(e env) {
			group, pods := e.serveOwnHooks(2)
			var failing atomic.Bool
			failing.Store(true)
			e.validate(updates, func(req admission.Request) admission.Response {
				if failing.Load() && req.UserInfo.Username == e.Podgate.Account.User() {
					return admission.Errored(http.StatusInternalServerError, errors.New("etcd is changing its leader"))
				}
				return admission.Allowed("")
			})
			e.NoFailures(e.whileLeaving(group, func() {
				e.wantEvictionPutOff(pods[0])
				failing.Store(false)
				e.EvictAndWait(pods[0])
			}, pods[0]))
		},
		// podgate knows the group that it registered the pod in, and takes it out of that.
		"mistyped-group": func(e env) {
			group, pods := e.serveOwnHooks(2)
			e.rebind("web", "mistyped")
			e.AwaitWarning(e.ingress("web"), "TargetGroupNotFound")
			e.NoFailures(e.whileLeaving(group, func() { e.EvictAndWait(pods[0]) }, pods[0]))
		},
		"broken-binding": func(e env) {
			group := e.bindByLBC()
			pods := e.serveIn(group, lab.Deployment(e.NS, "web", 2, lab.OwnHook()), 2)
			binding := lbc.Binding(e.NS, "web", group)
			e.Edit(binding, func() {
				e.Must(unstructured.SetNestedField(binding.Object, group+"0", "spec", "targetGroupARN"))
			})
			e.AwaitWarning(binding, "TargetGroupNotFound")
			e.EvictAndWait(pods[0])
			e.AwaitWarning(pods[0], "requests may")
			e.wantNoEvent(pods[0], "Drained")
		},
	})
}

// A ReplicaSet asks for most of its pods at once, while podgate's writes hang through several of its tries.
func TestScaleDownOnABusyAPIServerDrainsEveryPod(t *testing.T) {
	const pods, left, stall = 24, 3, 22 * time.Second
	e := newEnv(t)
	e.SkipSockets()
	group, old := e.serveOwnHooks(pods)
	stalled, carryOn := e.latch()
	defer carryOn()
	e.validate(updates, func(req admission.Request) admission.Response {
		if req.UserInfo.Username == e.Podgate.Account.User() {
			time.AfterFunc(stall, carryOn)
			<-stalled
		}
		return admission.Allowed("")
	})

	e.NoFailures(e.UnderLoad(e.web(group), func() { e.Must(e.Scale(e.Ctx, e.web(group), left)) }))
	e.awaitNoLeftovers()
	staying := addresses(e.AwaitPods("web", left)...)
	gone := slices.DeleteFunc(old, func(pod *corev1.Pod) bool { return slices.Contains(staying, lab.Address(pod)) })
	e.awaitReplaced(gone...)
	e.wantOutBeforeStopping(group, labtest.Hold, gone...)
}
