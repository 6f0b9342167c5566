package lab_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/labtest"
)

func TestAnEvictionWaitsForItsBudgetAndRunsTheHookOnce(t *testing.T) {
	e := labtest.New(t, labtest.WithoutPodgate())
	budget := lab.Budget(e.NS, "web", 2)
	e.Create(lab.Deployment(e.NS, "web", 2, lab.OwnHook()), budget)
	pods := e.AwaitPods("web", 2)
	for _, pod := range pods {
		e.AwaitCondition(pod, corev1.PodReady, corev1.ConditionTrue)
	}
	if err := e.Evict(e.Ctx, pods[0], nil); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("want a 429, got %v", err)
	}
	e.Must(e.Scale(e.Ctx, lab.App{Namespace: e.NS, Name: "web"}, 3))
	e.AwaitBudget(budget, 1)
	e.EvictAndWait(pods...)
	if runs := e.Nodes.HookRuns(e.NS); len(runs) != 2 || runs[0].UID == runs[1].UID || runs[0].Failed {
		t.Errorf("want each pod's hook to have run once, have %v", runs)
	}
}

func TestADaemonSetHasAPodOnEachNode(t *testing.T) {
	e := labtest.New(t, labtest.WithoutPodgate())
	e.Create(lab.DaemonSet(e.NS, "agent"))
	for _, pod := range e.AwaitPods("agent", len(lab.Zones)) {
		term := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
		if want := term.MatchFields[0].Values[0]; pod.Spec.NodeName != want {
			t.Errorf("the pod for %s runs on %s", want, pod.Spec.NodeName)
		}
	}
}
