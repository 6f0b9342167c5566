package gate_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/binding/bindingtest"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/kube/topology"
	tt "github.com/podgate/podgate/internal/kube/topology/topologytest"
	tg "github.com/podgate/podgate/pkg/targetgroup"
)

type healthByPod map[string]tg.State

func (h healthByPod) Status(_ *binding.Binding, target tg.Target) tg.Status {
	key, _ := topology.ParseOwner(target.Owner)
	return tg.Status{State: h[key.Name]}
}

func TestStatefulSetFormsFromZero(t *testing.T) {
	type edits = []func(*corev1.Pod)
	ownedBy := func(kind string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "web", UID: "1", Controller: new(true)}}
		}
	}
	readyFor := func(reason api.Reason) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.Conditions = append(p.Status.Conditions,
				corev1.PodCondition{Type: api.Gate, Status: corev1.ConditionTrue, Reason: string(reason)},
				corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		}
	}
	older := func(p *corev1.Pod) { p.Labels[appsv1.StatefulSetRevisionLabel] = "older" }
	strict := func(p *corev1.Pod) { p.Annotations = map[string]string{api.AnnotationRequireBackend: "true"} }
	const opens, stays = api.ReasonNoReadyPod, api.ReasonHealthCheckFailed
	failing := healthByPod{"web-0": tg.Unhealthy, "web-1": tg.Unhealthy}
	const long = 2 * time.Minute
	for name, c := range map[string]struct {
		pod, peer edits
		health    healthByPod
		age       time.Duration
		want      api.Reason
		// again is set if time alone, or a change of the peer, may yet open the gate.
		again bool
	}{
		"no pod is Ready":        {health: failing, age: long, want: opens},
		"too soon":               {health: failing, age: 14 * time.Second, want: stays, again: true},
		"not checked yet":        {health: healthByPod{"web-0": tg.Initial}, age: long, want: api.ReasonWaitingForHealth},
		"a backend is required":  {pod: edits{strict}, health: failing, age: long, want: stays},
		"a Deployment's":         {pod: edits{ownedBy("ReplicaSet")}, health: failing, age: long, want: stays},
		"a peer is Ready":        {peer: edits{readyFor(api.ReasonTargetHealthy)}, health: failing, age: long, want: stays, again: true},
		"that peer is leaving":   {peer: edits{readyFor(api.ReasonTargetHealthy), tt.Deleting}, health: failing, age: long, want: opens},
		"a peer was let through": {peer: edits{readyFor(opens)}, health: failing, age: long, want: opens},
		"it has turned healthy": {
			peer: edits{readyFor(opens)}, health: healthByPod{"web-0": tg.Unhealthy, "web-1": tg.Healthy}, age: long, want: stays, again: true,
		},
		"it is of an older revision": {peer: edits{readyFor(opens), older}, health: failing, age: long, want: stays, again: true},
	} {
		cluster := tt.New()
		cluster.App("web", 0)
		pod := cluster.Pod("web-0", "10.0.0.1", append(edits{ownedBy("StatefulSet")}, c.pod...)...)
		peer := cluster.Pod("web-1", "10.0.0.2", append(edits{ownedBy("StatefulSet")}, c.peer...)...)
		cluster.Slice("web", []*topology.Pod{pod, peer})
		now := tt.Epoch.Add(c.age)
		v := gate.Judge(gate.Gather(bindingtest.Registry(cluster), c.health, pod, now), api.Gate)
		if v.Reason != c.want || v.Open != (c.want == opens) || v.Until.After(now) != c.again {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
