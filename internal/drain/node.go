package drain

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
)

const (
	// spotNotice is what is left of EC2's two minutes by the time that a handler acts on them.
	spotNotice = 110 * time.Second
	// spotMargin is the rest of them, less a second for the delete.
	spotMargin = 9 * time.Second

	karpenterAPI = "karpenter.sh/v1"
	// karpenterChose is a NodeClaim's condition in a consolidation or a drift, and not in an interruption.
	karpenterChose    = "DisruptionReason"
	autoscalerTaint   = "ToBeDeletedByClusterAutoscaler"
	karpenterTaint    = "karpenter.sh/disrupted"
	karpenterDeadline = "karpenter.sh/nodeclaim-termination-timestamp"
	spotTaint         = "aws-node-termination-handler/spot-itn"
)

// spotLabels are Karpenter's, a managed node group's and eksctl's.
var spotLabels = []string{"karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType", "node.kubernetes.io/lifecycle"}

func taint(node *corev1.Node, key string) *corev1.Taint {
	if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }); i >= 0 {
		return &node.Spec.Taints[i]
	}
	return nil
}

// isLost reports whether a node has no time left for a drain. Karpenter evicts while there is, and
// deletes only at the node's deadline.
func isLost(node *corev1.Node, by api.Caller) bool {
	atDeadline := by == api.ByClient && node.DeletionTimestamp != nil && taint(node, karpenterTaint) != nil
	return atDeadline || taint(node, corev1.TaintNodeOutOfService) != nil || taint(node, corev1.TaintNodeUnreachable) != nil
}

// announcedEnd returns when a node will be taken away, or zero, and the margin that is in that time. An
// interruption may leave no mark, so a Spot node that is being emptied is taken to have had its notice,
// unless an autoscaler is known to have chosen it.
func announcedEnd(ctx context.Context, cluster Cluster, node *corev1.Node, now time.Time) (end time.Time, margin time.Duration) {
	end, _ = time.Parse(time.RFC3339, node.Annotations[karpenterDeadline])
	notice := taint(node, spotTaint)
	isSpot := slices.ContainsFunc(spotLabels, func(key string) bool { return strings.EqualFold(node.Labels[key], "spot") })
	isEmptied := node.Spec.Unschedulable || node.DeletionTimestamp != nil || taint(node, karpenterTaint) != nil
	if notice == nil && (!isSpot || !isEmptied || isChosen(ctx, cluster, node)) {
		return end, 0
	}
	since := node.DeletionTimestamp
	if notice != nil {
		since = cmp.Or(notice.TimeAdded, since)
	}
	// A node that has outlived the notice was not interrupted then, but may be at any moment.
	if since != nil && now.Sub(since.Time) < 2*time.Minute {
		now = since.Time
	}
	switch interrupted := now.Add(spotNotice); {
	case end.IsZero():
		return interrupted, spotMargin
	case interrupted.Before(end):
		return interrupted, min(spotMargin, end.Sub(interrupted))
	}
	return end, 0
}

// isChosen reports whether an autoscaler empties the node of its own accord. A NodeClaim that cannot be read says no.
func isChosen(ctx context.Context, cluster Cluster, node *corev1.Node) bool {
	i := slices.IndexFunc(node.OwnerReferences, func(o metav1.OwnerReference) bool { return o.APIVersion == karpenterAPI && o.Kind == "NodeClaim" })
	if i < 0 {
		return taint(node, autoscalerTaint) != nil
	}
	conditions, err := cluster.NodeClaimConditions(ctx, node.OwnerReferences[i].Name)
	return err == nil && meta.IsStatusConditionTrue(conditions, karpenterChose)
}
