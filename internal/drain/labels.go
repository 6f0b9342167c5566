package drain

import (
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// mostKeys bounds the search, which tries subsets. Selectors have two or three keys.
const mostKeys = 12

// LabelsToRemove returns the fewest labels whose removal takes a pod out of all the Services with
// these selectors, and changes for none of the others whether it matches the pod.
func LabelsToRemove(pod labels.Set, services []labels.Set, others []labels.Selector) (removed map[string]string, possible bool) {
	var keys []string
	for _, selector := range services {
		keys = slices.AppendSeq(keys, maps.Keys(selector))
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	keys = keys[:min(len(keys), mostKeys)]
	for subset := range 1 << len(keys) {
		taken, left := map[string]string{}, maps.Clone(pod)
		for i, key := range keys {
			if subset&(1<<i) != 0 {
				taken[key] = pod[key]
				delete(left, key)
			}
		}
		stillSelects := func(selector labels.Set) bool { return selector.AsSelectorPreValidated().Matches(left) }
		changes := func(selector labels.Selector) bool { return selector.Matches(left) != selector.Matches(pod) }
		if (!possible || len(taken) < len(removed)) && !slices.ContainsFunc(services, stillSelects) && !slices.ContainsFunc(others, changes) {
			removed, possible = taken, true
		}
	}
	return removed, possible
}

// PolicySelectors returns the selectors by which NetworkPolicies may match a pod of a namespace,
// whether as their subject or as a peer.
func PolicySelectors(policies []networkingv1.NetworkPolicy, namespace string, namespaceLabels labels.Set) (selectors []labels.Selector) {
	for i := range policies {
		policy := &policies[i]
		if policy.Namespace == namespace {
			selectors = append(selectors, selectorOf(&policy.Spec.PodSelector))
		}
		var peers []networkingv1.NetworkPolicyPeer
		for _, rule := range policy.Spec.Ingress {
			peers = append(peers, rule.From...)
		}
		for _, rule := range policy.Spec.Egress {
			peers = append(peers, rule.To...)
		}
		for _, peer := range peers {
			if peer.NamespaceSelector == nil && policy.Namespace == namespace || selectorOf(peer.NamespaceSelector).Matches(namespaceLabels) {
				selectors = append(selectors, selectorOf(peer.PodSelector))
			}
		}
	}
	return selectors
}

// selectorOf matches nothing for nil, and for what the API server would not have stored.
func selectorOf(in *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(in)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
