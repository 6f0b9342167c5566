package drain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
)

const (
	serviceAccounts = "system:serviceaccount:"
	kubeSystem      = serviceAccounts + metav1.NamespaceSystem + ":"
	// controllerManager is every controller's name where they have no accounts of their own.
	controllerManager = "system:kube-controller-manager"
)

// The webhook configuration has the same list of workload controllers.
var (
	workloadControllers = []string{"replicaset-controller", "replication-controller", "statefulset-controller", "daemon-set-controller"}
	systemControllers   = []string{
		"generic-garbage-collector", "pod-garbage-collector", "namespace-controller", "node-controller",
		"taint-eviction-controller", "device-taint-eviction-controller", "job-controller",
	}
)

// IsClusterAutoscaler goes by the name of the service account, as its manifests and its chart make it.
func IsClusterAutoscaler(user string) bool {
	return strings.HasPrefix(user, serviceAccounts) && strings.HasSuffix(user, "cluster-autoscaler")
}

// CallerOf classifies a delete by who sent it.
func CallerOf(user string, pod *corev1.Pod) api.Caller {
	controller, isBuiltIn := strings.CutPrefix(user, kubeSystem)
	owner := metav1.GetControllerOfNoCopy(pod)
	// Preemption and taint eviction set this first, whichever scheduler does them.
	disrupted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	isAccount := strings.HasPrefix(user, serviceAccounts)
	switch {
	case disrupted, isBuiltIn && slices.Contains(systemControllers, controller), user == "system:kube-scheduler", strings.HasPrefix(user, "system:node:"):
		return api.BySystem
	case isAccount && strings.HasSuffix(user, "karpenter"), user == controllerManager && owner == nil:
		return api.BySystem
	case isBuiltIn && slices.Contains(workloadControllers, controller), user == controllerManager:
		return api.ByOwner
	case isAccount && owner != nil && !slices.Contains([]string{"apps/v1", "v1"}, owner.APIVersion) && owner.Kind != KindRollout:
		return api.ByOwner // Most likely the pod's operator, whose workers must not be kept waiting either.
	}
	return api.ByClient
}
