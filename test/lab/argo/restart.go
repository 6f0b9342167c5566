package argo

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podgate/podgate/test/lab"
)

// Restart sends the one request with which the controller restarts a pod: an eviction in the beta version,
// with no options, under its own service account. After a 429 the controller would try the next pod.
func Restart(ctx context.Context, cluster *lab.Cluster, pod *corev1.Pod) error {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + name + ":" + name
	config.Impersonate.Groups = []string{"system:masters"}
	controller, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	eviction := &policyv1beta1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	return controller.CoreV1().Pods(pod.Namespace).EvictV1beta1(ctx, eviction)
}
