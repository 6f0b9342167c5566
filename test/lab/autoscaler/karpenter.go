// Package autoscaler has stand-ins for Karpenter and the cluster autoscaler. Each empties a node with the
// requests, retries and limits of the real program, under that program's service account.
package autoscaler

import (
	"context"
	_ "embed" // for the CRD
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
)

const karpenterFinalizer = "karpenter.sh/termination"

//go:embed crd.yaml
var crd []byte

// Karpenter says why a node goes.
type Karpenter struct {
	// Consolidates is set if Karpenter chose the node, and not for a Spot interruption.
	Consolidates bool
	// Deadline is when the NodePool's terminationGracePeriod ends, if it has one.
	Deadline time.Time
}

// Remove taints and deletes a node, and lets it go once it is empty. Every second it evicts each pod that
// is not terminating, also after a success, and never gives up. It deletes a pod whose grace period
// would pass the deadline.
func (k Karpenter) Remove(ctx context.Context, cluster *lab.Cluster, node *corev1.Node) error {
	as, err := clientOf(cluster, "karpenter")
	if err != nil {
		return err
	}
	if err := k.begin(ctx, cluster, node); err != nil {
		return err
	}
	for {
		pods, err := podsOn(ctx, as, node)
		if err != nil {
			return err
		}
		if len(pods) == 0 {
			return cluster.Edit(ctx, node, func() { node.Finalizers = nil })
		}
		for i := range pods {
			if err := k.ask(ctx, as, &pods[i]); client.IgnoreNotFound(err) != nil && !apierrors.IsTooManyRequests(err) && !apierrors.IsConflict(err) {
				return err
			}
		}
		if err := lab.Sleep(ctx, time.Second); err != nil {
			return fmt.Errorf("%s keeps %s from going: %w", pods[0].Name, node.Name, err)
		}
	}
}

func (k Karpenter) begin(ctx context.Context, cluster *lab.Cluster, node *corev1.Node) error {
	claim := &unstructured.Unstructured{}
	const text = `{"apiVersion":"karpenter.sh/v1","kind":"NodeClaim","metadata":{"name":%q},"status":{"conditions":[{"type":%q,"status":"True"}]}}`
	condition := "Launched"
	if k.Consolidates {
		condition = "DisruptionReason"
	}
	if err := claim.UnmarshalJSON(fmt.Appendf(nil, text, node.Name, condition)); err != nil {
		return err
	}
	if err := cluster.InstallCRDs(ctx, crd); err != nil {
		return err
	}
	if err := cluster.Create(ctx, claim); err != nil {
		return err
	}
	err := cluster.Edit(ctx, node, func() {
		node.Finalizers = []string{karpenterFinalizer}
		node.OwnerReferences = []metav1.OwnerReference{{APIVersion: claim.GetAPIVersion(), Kind: claim.GetKind(), Name: claim.GetName(), UID: claim.GetUID()}}
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule})
		if !k.Deadline.IsZero() {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, "karpenter.sh/nodeclaim-termination-timestamp", k.Deadline.Format(time.RFC3339))
		}
	})
	if err != nil {
		return err
	}
	return cluster.Client.Delete(ctx, node)
}

func (k Karpenter) ask(ctx context.Context, as kubernetes.Interface, pod *corev1.Pod) error {
	options, left := metav1.NewPreconditionDeleteOptions(string(pod.UID)), int64(time.Until(k.Deadline).Seconds())
	switch {
	case pod.DeletionTimestamp != nil:
		return nil
	case !k.Deadline.IsZero() && left < *pod.Spec.TerminationGracePeriodSeconds:
		options.GracePeriodSeconds = new(max(left, 1))
		return as.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
	}
	return evict(ctx, as, pod, options)
}

func clientOf(cluster *lab.Cluster, account string) (kubernetes.Interface, error) {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:kube-system:" + account, Groups: []string{"system:masters"}}
	config.WarningHandler = rest.NoWarnings{}
	return kubernetes.NewForConfig(config)
}

func podsOn(ctx context.Context, as kubernetes.Interface, node *corev1.Node) ([]corev1.Pod, error) {
	list, err := as.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func evict(ctx context.Context, as kubernetes.Interface, pod *corev1.Pod, options *metav1.DeleteOptions) error {
	return as.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options})
}
