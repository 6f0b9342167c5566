package drain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SpotTime is how long a pod can go on serving after a Spot notice.
const SpotTime = spotNotice - spotReaction

// IsSpot reports whether a node is a Spot instance.
func IsSpot(node *corev1.Node) bool {
	return slices.ContainsFunc(spotLabels, func(key string) bool { return strings.EqualFold(node.Labels[key], "spot") })
}
