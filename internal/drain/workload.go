package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// The kinds of controller whose ways podgate knows.
const (
	KindDeployment  = "Deployment"
	KindRollout     = "Rollout"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
	KindDaemonSet   = "DaemonSet"
)

// Workload is how a pod's controller replaces it. Until it is Confirmed, what the cache lacks is
// guessed in the way that leads to a drain.
type Workload struct {
	Confirmed bool
	// Kind is that of the pod's controller, and empty for a bare pod.
	Kind string
	// Heir is the Deployment or Rollout that takes the pod over when it is parted from its ReplicaSet.
	Heir *metav1.OwnerReference
	// Replicas is a Deployment's or a Rollout's, and MinAvailable a Deployment's.
	FromDeployment, FromRollout bool
	Replicas, MinAvailable      int
	Recreate, Surges            bool
	// NoneAtOneReplica means what it does in [topology.Deployment].
	NoneAtOneReplica bool
	// CountsUngated is set if a rollout counts a pod of another ReplicaSet that the load balancer may not use yet.
	CountsUngated bool
	// SingleWriter is set if the pod has a volume that a successor could not mount beside it.
	SingleWriter bool
	// Emptied is set if the pod's ReplicaSet is scaled to zero.
	Emptied bool
	// AtOnce is how many pods a DaemonSet replaces at a time.
	AtOnce int
	// Flips names the Service whose selector a Rollout turns to each revision that it promotes.
	Flips string
}

func workloadOf(store *topology.Store, p *topology.Pod) Workload {
	var w Workload
	if w.Kind, _ = p.WorkloadName(); w.Kind == KindReplicaSet {
		w.Heir, w.Surges = &metav1.OwnerReference{}, true
		if w.FromRollout = p.Labels.Has(RolloutHash); w.FromRollout {
			w.Replicas = 1
		}
	}
	if d := store.Deployments.Get(p.Namespace, DeploymentOf(p)); d != nil {
		w.FromDeployment, w.Replicas, w.MinAvailable, w.Recreate, w.Surges = true, d.Replicas, d.MinAvailable, d.Recreate, d.Surges
		w.NoneAtOneReplica = d.NoneAtOneReplica
	}
	w.CountsUngated = len(store.ReadyWithoutHealth(p.Namespace, p.Workload, func(other *topology.Pod) bool {
		return other.Controller != p.Controller && MayBeHealthy(other)
	})) > 0
	return w
}

// Confirm reads the pod's controller, volumes and node from the API server.
func (f *Facts) Confirm(ctx context.Context, cluster Cluster, pod *corev1.Pod) error {
	w := &f.Workload
	w.Confirmed, w.Heir = true, nil
	if err := f.confirmController(ctx, cluster, pod); err != nil {
		return err
	}
	if f.By == api.ByOwner && w.Heir == nil {
		return nil
	}
	w.SingleWriter = w.Heir != nil && HasSingleWriterVolume(ctx, cluster, pod.Namespace, pod.Spec.Volumes)
	if f.By == api.ByOwner {
		return nil
	}
	node, err := cluster.Node(ctx, pod.Spec.NodeName)
	if err != nil {
		f.NodeGone = client.IgnoreNotFound(err) == nil
		return client.IgnoreNotFound(err)
	}
	f.NodeGone = isLost(node, f.By)
	f.NodeEnd, f.NodeMargin = announcedEnd(ctx, cluster, node, f.Now)
	return nil
}

func (f *Facts) confirmController(ctx context.Context, cluster Cluster, pod *corev1.Pod) error {
	w, ref := &f.Workload, metav1.GetControllerOf(pod)
	if ref == nil || ref.Kind != KindReplicaSet && (ref.Kind != KindDaemonSet || len(f.Draining) == 0) {
		return nil
	}
	set, err := cluster.Controller(ctx, pod.Namespace, *ref)
	if set == nil {
		return err
	}
	w.Emptied, w.AtOnce = ref.Kind == KindReplicaSet && set.Replicas == 0, set.AtOnce
	if ref.Kind != KindReplicaSet || set.Owner == nil {
		return nil
	}
	if set.Owner.Kind != KindDeployment || !w.FromDeployment {
		top, err := cluster.Controller(ctx, pod.Namespace, *set.Owner)
		if top == nil {
			return err
		}
		w.FromDeployment, w.Replicas, w.Recreate, w.Surges = set.Owner.Kind == KindDeployment, top.Replicas, top.Recreate, top.Surges
		w.Flips = top.Flips
	}
	// Blocking the heir's deletion would take a right to its finalizers.
	w.Heir, set.Owner.BlockOwnerDeletion = set.Owner, nil
	return nil
}

// Claims is the part of the client that reads volumes.
type Claims interface {
	Claim(context.Context, topology.Key) (*corev1.PersistentVolumeClaim, error)
}

// HasSingleWriterVolume also holds for a claim that cannot be read.
func HasSingleWriterVolume(ctx context.Context, claims Claims, namespace string, volumes []corev1.Volume) bool {
	return slices.ContainsFunc(volumes, func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return v.AWSElasticBlockStore != nil
		}
		claim, err := claims.Claim(ctx, topology.Key{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName})
		return err != nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	})
}
