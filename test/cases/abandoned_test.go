package cases_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/test/lab"
)

// A drain is undone two minutes after it is done, if its caller has not come back. The steps share that wait.
func TestAbandonedDrainsAreUndone(t *testing.T) {
	e := newCompanion(t).within(6 * time.Minute)
	e.SkipSockets()
	e.together(map[string]func(env){
		"evictor-gives-up": func(e env) {
			group, pods := e.serveOwnHooks(2)
			e.wantUndone(group, pods[0], func() { e.evictLater(pods[0]) })
			e.AwaitServing(e.web(group))
		},
		"beside-lbc": func(e env) {
			group := e.bindByLBC()
			pods := e.serveIn(group, e.orderedSet(2, lab.OwnHook()), 2)
			budget := e.allowOneUnavailable()
			e.wantUndone(group, pods[0], func() { e.evictLater(pods[0]) })
			e.AwaitBudget(budget, 1)
		},
		// Validating webhooks run side by side, so podgate cannot know that another refuses this user.
		"refused-delete": func(e env) {
			group, pods := e.serveOwnHooks(2)
			e.validate(deletes, func(req admission.Request) admission.Response {
				return admission.ValidationResponse(req.UserInfo.Username != "intern", "interns delete no pods")
			})
			load, before := e.trickle(group), pods[0].DeepCopy()
			if err := e.as("intern").Delete(e.Ctx, pods[0]); !apierrors.IsForbidden(err) {
				e.T.Fatalf("want the webhook's refusal, have %v", err)
			}
			e.Must(lab.Sleep(e.Ctx, glance))
			e.awaitAsBefore(group, before)
			e.NoFailures(load.Stop())
		},
		// The set now wants its new pod replaced, and no longer asks for the old one that is out.
		"rollout-undone": func(e env) {
			group, set := e.bind(), e.orderedSet(2, lab.OwnHook())
			old := e.serveIn(group, set, 2)
			load, began, before := e.trickle(group), time.Now(), old[0].DeepCopy()
			e.rollSet(set, &set.Spec.Template)
			e.awaitPhase(old[0], "holding")
			updated := e.AwaitPods("web", 2)[1]
			e.Edit(set, func() { delete(set.Spec.Template.Annotations, "example.com/revision") })

			e.awaitReplaced(updated)
			e.awaitReady(e.AwaitPods("web", 2)[1])
			e.wantAlwaysHealthy(group, 1, began)
			e.NoFailures(load.Stop())
			e.awaitAsBefore(group, before)
		},
	})
}

// wantUndone wants a request that is never repeated to take a pod out, and the pod to come back with no request lost.
func (e env) wantUndone(group string, pod *corev1.Pod, ask func()) {
	e.T.Helper()
	load, before := e.trickle(group), pod.DeepCopy()
	ask()
	e.awaitPhase(pod, "done")
	if e.stay(group, pod).DeregisteredAt.IsZero() {
		e.T.Errorf("the drain of %s is done, and it is still a target", pod.Name)
	}
	e.awaitAsBefore(group, before)
	e.awaitEvent(pod, "DrainUndone")
	e.wantNoEvent(pod, "NotRegistered")
	e.NoFailures(load.Stop())
}

// awaitAsBefore waits until nothing shows that a pod was ever drained.
func (e env) awaitAsBefore(group string, before *corev1.Pod) {
	e.T.Helper()
	for err := e.asBefore(group, before); err != nil; err = e.asBefore(group, before) {
		if lab.Sleep(e.Ctx, time.Second) != nil {
			e.T.Fatal(err)
		}
	}
	e.awaitNoLeftovers()
	e.await("the endpoint to be ready", func() bool { return ptr.Deref(e.endpointOf(before).Ready, false) })
}
