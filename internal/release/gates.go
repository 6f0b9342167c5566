package release

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/podgate/podgate/internal/api"
)

// openGates finds the pods first and writes afterwards, so that slow writes
// cannot outlast the list's continue token.
func (r *releaser) openGates(ctx context.Context) error {
	var pods []*corev1.Pod
	withV1 := map[string]bool{}
	err := each(ctx, r.client.CoreV1().Pods("").List, func(pod *corev1.Pod) {
		if gates := waitingGates(pod); len(gates) > 0 && r.inScope(pod) {
			kept := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy()}
			kept.Annotations, kept.Spec.ReadinessGates = nil, gates
			if pods = append(pods, kept); len(gates) > 1 || gates[0].ConditionType != api.Gate {
				withV1[pod.Namespace] = true
			}
		}
	})
	unread := r.readServices(ctx, withV1)
	for _, pod := range pods {
		gates := slices.DeleteFunc(pod.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool {
			return g.ConditionType != api.Gate && (unread != nil || !r.v1.owns(pod, string(g.ConditionType)))
		})
		if len(gates) > 0 && r.change("pod/"+pod.Name, pod.Namespace, "gate opened", func() error { return r.patchStatus(ctx, opened(pod, gates)) }) {
			r.gates++
		}
	}
	if unread != nil {
		r.failures = append(r.failures, fmt.Errorf("listing Services, to tell whose the v1 gates are: %w", unread))
	}
	return err
}

// waitingGates returns the closed gates that may be podgate's.
func waitingGates(pod *corev1.Pod) []corev1.PodReadinessGate {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil {
		return nil
	}
	var waiting []corev1.PodReadinessGate
	for _, gate := range pod.Spec.ReadinessGates {
		ours := api.IsOurGate(string(gate.ConditionType))
		open := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		})
		if ours && !open && !slices.Contains(waiting, gate) {
			waiting = append(waiting, gate)
		}
	}
	return waiting
}

// opened names the pod's UID, so that a successor of the same name gets nothing of it.
func opened(pod *corev1.Pod, gates []corev1.PodReadinessGate) *coreapply.PodApplyConfiguration {
	status := coreapply.PodStatus()
	for _, gate := range gates {
		status.WithConditions(coreapply.PodCondition().WithType(gate.ConditionType).WithStatus(corev1.ConditionTrue).
			WithReason(string(api.ReasonReleased)).
			WithMessage("Opened by podgate release, with no check of target health.").
			WithLastTransitionTime(metav1.Now()))
	}
	return coreapply.Pod(pod.Name, pod.Namespace).WithUID(pod.UID).WithStatus(status)
}

func (r *releaser) patchStatus(ctx context.Context, pod *coreapply.PodApplyConfiguration) error {
	patch, err := json.Marshal(pod)
	if err == nil {
		_, err = r.client.CoreV1().Pods(*pod.Namespace).Patch(ctx, *pod.Name, types.StrategicMergePatchType, patch,
			metav1.PatchOptions{FieldManager: api.Name}, "status")
	}
	return err
}
