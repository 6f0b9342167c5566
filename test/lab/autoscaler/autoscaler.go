package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
)

const (
	autoscalerRetry = 10 * time.Second
	mostGrace       = 600
	podSource       = "kubernetes.io/config.source"
)

// ErrGaveUp means that the cluster autoscaler keeps the node.
var ErrGaveUp = errors.New("the cluster autoscaler gave up")

// ClusterAutoscaler has the settings in which tests and installations differ.
type ClusterAutoscaler struct {
	// Account is its service account, by default cluster-autoscaler.
	Account string
	// MaxPodEvictionTime is for how long an eviction is tried again. The real default is two minutes.
	MaxPodEvictionTime time.Duration
}

// WantsRoomFor reports whether the autoscaler would start a node for a pod of a node that it empties.
func (ClusterAutoscaler) WantsRoomFor(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && cmp.Or(pod.Annotations[podSource], "api") == "api"
}

// Remove taints and cordons a node, evicts all its pods at once, waits for them to go, and deletes the node.
func (c ClusterAutoscaler) Remove(ctx context.Context, cluster *lab.Cluster, node *corev1.Node) error {
	as, err := clientOf(cluster, cmp.Or(c.Account, "cluster-autoscaler"))
	if err != nil {
		return err
	}
	err = cluster.Edit(ctx, node, func() {
		node.Spec.Unschedulable = true
		addTaint(node, "ToBeDeletedByClusterAutoscaler")
	})
	if err != nil {
		return err
	}
	pods, err := podsOn(ctx, as, node)
	if err != nil {
		return err
	}
	failures := make([]error, len(pods))
	var evicting sync.WaitGroup
	for i := range pods {
		evicting.Go(func() { failures[i] = c.evict(ctx, as, &pods[i]) })
	}
	evicting.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	err = lab.Eventually(ctx, func() error {
		if pods, err = podsOn(ctx, as, node); len(pods) > 0 {
			return fmt.Errorf("%w: %s remains", ErrGaveUp, pods[0].Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return cluster.Client.Delete(ctx, node)
}

// evict asks until that succeeds or finds no pod. The real program still sends the beta version.
func (c ClusterAutoscaler) evict(ctx context.Context, as kubernetes.Interface, pod *corev1.Pod) error {
	eviction := &policyv1beta1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewDeleteOptions(min(*pod.Spec.TerminationGracePeriodSeconds, mostGrace)),
	}
	until := time.Now().Add(c.MaxPodEvictionTime)
	for {
		err := as.CoreV1().Pods(pod.Namespace).EvictV1beta1(ctx, eviction)
		if client.IgnoreNotFound(err) == nil {
			return nil
		}
		if time.Until(until) < autoscalerRetry || lab.Sleep(ctx, autoscalerRetry) != nil {
			return fmt.Errorf("%w on %s: %w", ErrGaveUp, pod.Name, err)
		}
	}
}
