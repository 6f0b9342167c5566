package release

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/podgate/podgate/internal/api"
)

// openGates finds the pods first and writes afterwards, so that slow writes
// cannot outlast the list's continue token.
func (r *releaser) openGates(ctx context.Context, ingresses []*networkingv1.Ingress) error {
	served := sets.New[string]()
	for _, ingress := range ingresses {
		served.Insert(ingress.Namespace)
	}
	var changes []*coreapply.PodApplyConfiguration
	err := each(ctx, r.client.CoreV1().Pods("").List, func(pod *corev1.Pod) {
		if gates := waitingGates(pod, served.Has(pod.Namespace)); len(gates) > 0 && r.inScope(pod) {
			changes = append(changes, opened(pod, gates))
		}
	})
	for _, change := range changes {
		if r.change("pod/"+*change.Name, *change.Namespace, "gate opened", func() error { return r.patchStatus(ctx, change) }) {
			r.gates++
		}
	}
	return err
}

// waitingGates counts the v1 forms only where podgate served an Ingress:
// elsewhere they belong to the controller that defined them.
func waitingGates(pod *corev1.Pod, served bool) []corev1.PodConditionType {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil {
		return nil
	}
	var waiting []corev1.PodConditionType
	for _, gate := range pod.Spec.ReadinessGates {
		ours := gate.ConditionType == api.Gate || served && api.IsOurGate(string(gate.ConditionType))
		open := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		})
		if ours && !open && !slices.Contains(waiting, gate.ConditionType) {
			waiting = append(waiting, gate.ConditionType)
		}
	}
	return waiting
}

// opened names the pod's UID, so that a successor of the same name gets nothing of it.
func opened(pod *corev1.Pod, gates []corev1.PodConditionType) *coreapply.PodApplyConfiguration {
	status := coreapply.PodStatus()
	for _, gate := range gates {
		status.WithConditions(coreapply.PodCondition().WithType(gate).WithStatus(corev1.ConditionTrue).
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
