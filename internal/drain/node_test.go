package drain_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
)

func emptiedSpotNode() corev1.Node {
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"karpenter.sh/capacity-type": "spot"}, DeletionTimestamp: new(metav1.NewTime(now))}}
}

func drainOn(t *testing.T, w *world, grace int64) api.Drain {
	t.Helper()
	f := &drain.Facts{Request: drain.Request{By: api.ByEviction}, Now: now}
	pod := &corev1.Pod{Spec: corev1.PodSpec{TerminationGracePeriodSeconds: &grace}}
	if err := f.Confirm(t.Context(), w, pod); err != nil {
		t.Fatal(err)
	}
	d := drain.New(f, drain.Verdict{Wait: holds.Hold}, pod, "", 10*time.Minute)
	// Karpenter asks again every second.
	if f.Now = now.Add(5 * time.Second); !drain.Joined(d, f, pod).Deadline.Equal(d.Deadline) {
		t.Errorf("with a grace period of %ds, a second eviction moves the deadline", grace)
	}
	return d
}

func TestSpotNoticeLeavesEveryGracePeriodThatFits(t *testing.T) {
	for grace := int64(1); grace < 110; grace++ {
		d := drainOn(t, &world{node: emptiedSpotNode()}, grace)
		if lasts := d.Deadline.Sub(now); lasts < 10*time.Second || lasts+time.Duration(grace)*time.Second >= 2*time.Minute {
			t.Errorf("a grace period of %ds gets a drain of %s", grace, lasts)
		}
		d.Phase, d.DeleteAt = api.DrainHolding, now.Add(time.Second+d.Wait())
		result := drain.Result(new(drain.EndOverdue(d, d.Deadline, d.Deadline)))
		if grace <= 98 && result.Reason != api.ReasonDrained || grace > 98 && (result.Reason != api.ReasonDrainIncomplete || !strings.Contains(result.Cause, "node ends")) {
			t.Errorf("a grace period of %ds ends as %s: %s", grace, result.Reason, result.Message())
		}
	}
}

func TestOnlyAnInterruptionShortensADrainOnASpotNode(t *testing.T) {
	claimed := func(w *world) {
		w.node.OwnerReferences = []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim"}}
	}
	chosen := func(w *world) {
		w.nodeClaim = []metav1.Condition{{Type: "DisruptionReason", Status: metav1.ConditionTrue}}
	}
	tainted := func(key string) setup {
		return func(w *world) { w.node.Spec.Taints = append(w.node.Spec.Taints, corev1.Taint{Key: key}) }
	}
	for name, c := range map[string]struct {
		given []setup
		want  time.Duration
	}{
		"Karpenter heard of an interruption": {[]setup{claimed}, 80 * time.Second},
		"Karpenter consolidates":             {[]setup{claimed, chosen}, 10 * time.Minute},
		"the autoscaler scales down":         {[]setup{tainted("ToBeDeletedByClusterAutoscaler")}, 10 * time.Minute},
		"a notice comes meanwhile":           {[]setup{tainted("ToBeDeletedByClusterAutoscaler"), tainted("aws-node-termination-handler/spot-itn")}, 80 * time.Second},
	} {
		w := &world{node: emptiedSpotNode()}
		for _, given := range c.given {
			given(w)
		}
		if have := drainOn(t, w, 30).Deadline.Sub(now); have != c.want {
			t.Errorf("%s: want %s, have %s", name, c.want, have)
		}
	}
}

func TestAShorterTimeoutOnASpotNodeIsStillATimeout(t *testing.T) {
	d := drain.EndOverdue(drainOn(t, &world{node: emptiedSpotNode()}, 30), now.Add(time.Second), now.Add(time.Second))
	if d.Outcome != api.OutcomeTimedOut {
		t.Errorf("the drain ends as %s", d.Outcome)
	}
}
