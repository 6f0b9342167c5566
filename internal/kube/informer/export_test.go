package informer

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/kube/topology"
)

// OfPods returns an Informer of that one kind.
func OfPods(store *topology.Store, pods resource[*corev1.PodList]) *Informer {
	return (&Informer{feeds: []feed{newKind("pods", pods, store.Pods, topology.TrimPod)}}).join(store)
}
