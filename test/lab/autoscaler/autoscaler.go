package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
)

const (
	autoscalerRetry = 10 * time.Second
	mostGrace       = 600
)

// ErrGaveUp means that the cluster autoscaler keeps the node.
var ErrGaveUp = errors.New("the cluster autoscaler gave up")

// ClusterAutoscaler has the one limit that a test cannot wait for.
type ClusterAutoscaler struct {
	// MaxPodEvictionTime is for how long an eviction is tried again. The real default is two minutes.
	MaxPodEvictionTime time.Duration
}

// Remove taints and cordons a node, evicts each pod until that succeeds or finds no pod, waits for the
// pods to go, and deletes the node.
func (c ClusterAutoscaler) Remove(ctx context.Context, cluster *lab.Cluster, node *corev1.Node) error {
	as, err := clientOf(cluster, "cluster-autoscaler")
	if err != nil {
		return err
	}
	err = cluster.Edit(ctx, node, func() {
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule})
	})
	if err != nil {
		return err
	}
	pods, err := podsOn(ctx, as, node)
	if err != nil {
		return err
	}
	until := time.Now().Add(c.MaxPodEvictionTime)
	for i := range pods {
		options := metav1.NewDeleteOptions(min(*pods[i].Spec.TerminationGracePeriodSeconds, mostGrace))
		for err := evict(ctx, as, &pods[i], options); client.IgnoreNotFound(err) != nil; err = evict(ctx, as, &pods[i], options) {
			if time.Until(until) < autoscalerRetry || lab.Sleep(ctx, autoscalerRetry) != nil {
				return fmt.Errorf("%w on %s: %w", ErrGaveUp, pods[i].Name, err)
			}
		}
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
