package drain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/api"
)

const (
	// spotNotice is what is left of EC2's two minutes by the time that a handler acts on them.
	spotNotice = 110 * time.Second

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

// announcedEnd returns when a node will be taken away, or zero. Nothing on a Spot node tells an
// interruption from a consolidation, so any that is being emptied is taken to have had its notice.
func announcedEnd(node *corev1.Node, now time.Time) time.Time {
	end, _ := time.Parse(time.RFC3339, node.Annotations[karpenterDeadline])
	notice := taint(node, spotTaint)
	isSpot := slices.ContainsFunc(spotLabels, func(key string) bool { return strings.EqualFold(node.Labels[key], "spot") })
	if notice == nil && (!isSpot || !node.Spec.Unschedulable && node.DeletionTimestamp == nil && taint(node, karpenterTaint) == nil) {
		return end
	}
	since := node.DeletionTimestamp
	if notice != nil {
		since = cmp.Or(notice.TimeAdded, since)
	}
	// A node that has outlived the notice was not interrupted then, but may be at any moment.
	if since != nil && now.Sub(since.Time) < 2*time.Minute {
		now = since.Time
	}
	if interrupted := now.Add(spotNotice); end.IsZero() || interrupted.Before(end) {
		return interrupted
	}
	return end
}
