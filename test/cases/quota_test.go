package cases_test

import (
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/controlplane"
	"github.com/podgate/podgate/test/lab/labtest"
)

// limitPods gives NS a quota, and waits until it is in force.
func (e env) limitPods(most int64) {
	e.T.Helper()
	limits := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(most, resource.DecimalSI)}
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.NS, Name: "pods"}, Spec: corev1.ResourceQuotaSpec{Hard: limits},
	}
	e.Create(quota)
	e.await("the quota's status", func() bool { e.Get(quota); return len(quota.Status.Used) > 0 })
}

// lengthenBackOff has a ReplicaSet that the quota refuses fail many more times, as it would in a long hold.
func (e env) lengthenBackOff() {
	e.T.Helper()
	var list appsv1.ReplicaSetList
	isRefused := func(set appsv1.ReplicaSet) bool { return len(set.Status.Conditions) > 0 }
	e.await("a ReplicaSet to be refused", func() bool {
		e.Must(e.Client.List(e.Ctx, &list, client.InNamespace(e.NS)))
		return slices.ContainsFunc(list.Items, isRefused)
	})
	set := &list.Items[slices.IndexFunc(list.Items, isRefused)]
	for try := range 30 {
		e.annotate(set, "example.com/try", strconv.Itoa(try))
	}
}

// The only pod is evicted under a full quota, and the hold is long: it keeps its successor out no longer
// than it would without podgate.
func TestOnlyPodUnderAFullQuotaMakesWayAtOnce(t *testing.T) {
	e := newEnv(t, labtest.Flags("--hold=3m"))
	e.limitPods(1)
	app, old := e.serve("web", 1)
	e.wantInjection(old[0], gated)
	e.EvictAndWait(old...)
	e.AwaitServing(app)
}

// Each new pod must wait for an old one's hold to end: its ReplicaSet is woken then, even with no pod yet.
func TestRolloutUnderAQuotaLosesNoTimeToBackOff(t *testing.T) {
	e := newEnv(t)
	e.limitPods(2)
	app := lab.App{Namespace: e.NS, Name: "web", Group: e.expose("web")}
	deployment := lab.Deployment(e.NS, "web", 2)
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
	}
	e.Create(deployment)
	e.AwaitServing(app)

	e.NoFailures(e.UnderLoad(app, func() {
		e.Must(e.Roll(e.Ctx, app))
		e.lengthenBackOff()
	}))
	isWake := func(r controlplane.Request) bool { return r.Object.Resource == "replicasets" }
	if !slices.ContainsFunc(e.KubeCalls(always).Writes, isWake) {
		t.Error("the ReplicaSet was not woken, so only luck ended its back-off")
	}
	// The quota's refusals are not taken for refusals of the hold.
	for _, pod := range e.AwaitPods("web", 2) {
		e.wantInjection(pod, protected)
	}
}
