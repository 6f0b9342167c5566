package drain

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/podgate/podgate/internal/kube/topology"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes;persistentvolumeclaims,verbs=get
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=daemonsets;replicasets;statefulsets,verbs=get
// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=get
// +kubebuilder:rbac:groups=karpenter.sh,resources=nodeclaims,verbs=get
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=list
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets/status,verbs=update

// Cluster is every call to the API server that a drain makes.
type Cluster interface {
	Claims
	Controllers
	Pod(context.Context, topology.Key) (*corev1.Pod, error)
	// PatchPod takes a JSON merge patch.
	PatchPod(ctx context.Context, key topology.Key, patch []byte, options metav1.PatchOptions) error
	DeletePod(context.Context, topology.Key, metav1.DeleteOptions) error
	Node(ctx context.Context, name string) (*corev1.Node, error)
	// NodeClaimConditions reads Karpenter's record of a node.
	NodeClaimConditions(ctx context.Context, name string) ([]metav1.Condition, error)
	Budgets(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error)
	// UpdateBudget writes the status.
	UpdateBudget(context.Context, *policyv1.PodDisruptionBudget) error
	// NetworkPolicies returns those of all namespaces.
	NetworkPolicies(context.Context) ([]networkingv1.NetworkPolicy, error)
}

// NewCluster returns the Cluster behind a client.
func NewCluster(client kubernetes.Interface) Cluster { return cluster{client} }

type cluster struct{ client kubernetes.Interface }

func (c cluster) Pod(ctx context.Context, key topology.Key) (*corev1.Pod, error) {
	return c.client.CoreV1().Pods(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
}

func (c cluster) PatchPod(ctx context.Context, key topology.Key, patch []byte, options metav1.PatchOptions) error {
	_, err := c.client.CoreV1().Pods(key.Namespace).Patch(ctx, key.Name, types.MergePatchType, patch, options)
	return err
}

func (c cluster) DeletePod(ctx context.Context, key topology.Key, options metav1.DeleteOptions) error {
	return c.client.CoreV1().Pods(key.Namespace).Delete(ctx, key.Name, options)
}

func (c cluster) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

func (c cluster) NodeClaimConditions(ctx context.Context, name string) ([]metav1.Condition, error) {
	text, err := c.client.AppsV1().RESTClient().Get().AbsPath("/apis", karpenterAPI).Resource("nodeclaims").Name(name).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var claim struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	err = json.Unmarshal(text, &claim)
	return claim.Status.Conditions, err
}

func (c cluster) Claim(ctx context.Context, key topology.Key) (*corev1.PersistentVolumeClaim, error) {
	return c.client.CoreV1().PersistentVolumeClaims(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
}

func (c cluster) Budgets(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error) {
	list, err := c.client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c cluster) UpdateBudget(ctx context.Context, budget *policyv1.PodDisruptionBudget) error {
	_, err := c.client.PolicyV1().PodDisruptionBudgets(budget.Namespace).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	return err
}

func (c cluster) NetworkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error) {
	list, err := c.client.NetworkingV1().NetworkPolicies("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c cluster) Controller(ctx context.Context, namespace string, ref metav1.OwnerReference) (*Controller, error) {
	apps, get := c.client.AppsV1(), metav1.GetOptions{}
	switch ref.APIVersion + "/" + ref.Kind {
	case appsv1.SchemeGroupVersion.String() + "/" + KindDeployment:
		return orGone(OfDeployment)(apps.Deployments(namespace).Get(ctx, ref.Name, get))
	case appsv1.SchemeGroupVersion.String() + "/" + KindReplicaSet:
		return orGone(OfReplicaSet)(apps.ReplicaSets(namespace).Get(ctx, ref.Name, get))
	case appsv1.SchemeGroupVersion.String() + "/" + KindStatefulSet:
		return orGone(OfStatefulSet)(apps.StatefulSets(namespace).Get(ctx, ref.Name, get))
	case appsv1.SchemeGroupVersion.String() + "/" + KindDaemonSet:
		return orGone(OfDaemonSet)(apps.DaemonSets(namespace).Get(ctx, ref.Name, get))
	case "argoproj.io/v1alpha1/" + KindRollout:
		return orGone(OfRollout)(apps.RESTClient().Get().AbsPath("/apis", ref.APIVersion).Namespace(namespace).Resource("rollouts").Name(ref.Name).
			SetHeader("Accept", "application/json").DoRaw(ctx))
	}
	return nil, nil
}
