// Package autoscaler has stand-ins for Karpenter and the cluster autoscaler. Each empties a node with the
// requests, retries and limits of the real program, under that program's service account. test/evictors runs
// the real ones.
package autoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podgate/podgate/test/lab"
)

func clientOf(cluster *lab.Cluster, account string) (kubernetes.Interface, error) {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:kube-system:" + account
	config.Impersonate.Groups = []string{"system:masters"}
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

func addTaint(node *corev1.Node, key string) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
}
