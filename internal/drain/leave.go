package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// NoSafeLabel is why a pod whose targets another controller registers cannot be drained.
var NoSafeLabel = problem.Problem{
	Reason: api.ReasonUnprotectedPods,
	Cause:  "it can be deregistered only by taking a label off it, and its controller or a policy needs every label that its Service selects",
	Fix:    "add a label that nothing else selects to the pod template and to the Service's selector",
}

// LeaveServices returns the labels to take off a pod to get it out of the Services with these
// selectors, so that its controller, unless it is parted from that, and NetworkPolicies see no change.
func LeaveServices(ctx context.Context, cluster Cluster, store *topology.Store, pod *corev1.Pod, parted bool, services []labels.Set) (removed map[string]string, possible bool, err error) {
	var keep []labels.Selector
	if ref := metav1.GetControllerOf(pod); ref != nil && !parted {
		owner, err := cluster.Controller(ctx, pod.Namespace, *ref)
		if owner == nil || owner.Selector == nil {
			return nil, false, err // An operator may know its pods by any label.
		}
		keep = append(keep, owner.Selector)
	}
	policies, err := cluster.NetworkPolicies(ctx)
	if err != nil {
		return nil, false, err
	}
	var namespaceLabels labels.Set
	if ns := store.Namespaces.Get("", pod.Namespace); ns != nil {
		namespaceLabels = ns.Labels
	}
	removed, possible = LabelsToRemove(pod.Labels, services, slices.Concat(keep, PolicySelectors(policies, pod.Namespace, namespaceLabels)))
	return removed, possible, nil
}

// CanLeaveServices is LeaveServices for a pod that has not been asked to leave. The facts must be confirmed.
func CanLeaveServices(ctx context.Context, cluster Cluster, store *topology.Store, f *Facts, pod *corev1.Pod) (bool, error) {
	var services []labels.Set
	for _, b := range f.Backends {
		if b.Observed {
			services = append(services, b.Selector)
		}
	}
	_, possible, err := LeaveServices(ctx, cluster, store, pod, f.mayPart(), services)
	return possible, err
}
