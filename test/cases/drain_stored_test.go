package cases_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
)

// storedDrain is what 0.2.0 wrote on a pod that it had begun to drain beside LBC. Its arguments are the pod's UID,
// podgate's namespace, two times, and what is particular to the pod.
const storedDrain = `{"uid":%q,"installation":%q,"phase":"deregistering","cause":"ShortHold","by":"eviction",` +
	`"user":"admin","asked":%q,"deadline":%q,"waitSeconds":6,%s"removedLabels":{"serves":"yes"}}`

// leaveMidDrain writes what 0.2.0 did, under its name, and takes the label "serves" off the pod.
func (e env) leaveMidDrain(pod *corev1.Pod, fields, owners string) {
	e.T.Helper()
	now := time.Now().UTC()
	record := fmt.Sprintf(storedDrain, pod.UID, e.Podgate.Namespace, now.Format(time.RFC3339), now.Add(10*time.Minute).Format(time.RFC3339), fields)
	patch := fmt.Appendf(nil, `{"metadata":{%s"labels":{%q:"deregistering"},"annotations":{%q:%q}}}`,
		owners, lab.DrainingLabel, drainState, record)
	e.Edit(pod, func() { delete(pod.Labels, "serves") }) // podgate may no longer do that.
	e.Must(e.as(e.Podgate.Account.User()).Patch(e.Ctx, pod, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("podgate")))
}

// 0.2.0 told the callers that their evictions had succeeded, so nobody asks again, and podgate evicts the pods.
func TestDrainsThatAnEarlierReleaseStoredAreFinished(t *testing.T) {
	e := newCompanion(t)
	e.SkipSockets()
	serves := func(s *corev1.Service) { s.Spec.Selector["serves"] = "yes" }
	edits := []lab.PodEdit{lab.OwnHook(), lab.Label("serves", "yes")}

	group, deployment := e.bindByLBC(serves), lab.Deployment(e.NS, "web", 2, edits...)
	parted := e.serveIn(group, deployment, 2)[0]
	sets := e.in("sets", lab.OptedIn())
	setGroup := sets.bindByLBC(serves)
	stateful := sets.serveIn(setGroup, sets.orderedSet(2, edits...), 2)[0]
	e.Must(e.Podgate.Stop())

	load := e.trickle(setGroup)
	e.NoFailures(e.whileLeaving(group, func() {
		owner := fmt.Sprintf(`"ownerReferences":[{"apiVersion":%q,"kind":"Deployment","name":"web","uid":%q,"controller":true}],`,
			appsv1.SchemeGroupVersion, deployment.UID)
		e.leaveMidDrain(parted, fmt.Sprintf(`"parted":true,"successor":true,"replicaSet":%q,`, metav1.GetControllerOf(parted).Name), owner)
		e.leaveMidDrain(stateful, "", "")
		e.start()
	}, parted, stateful))
	e.NoFailures(load.Stop())
	e.wantHookRanOnce(30*time.Second, parted)
	sets.wantHookRanOnce(30*time.Second, stateful)
	e.AwaitServing(e.web(group))
	e.awaitNoLeftovers()
	sets.awaitNoLeftovers()
}
