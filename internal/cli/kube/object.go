package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/podgate/podgate/internal/api"
)

// Kind is a kind of object that a user may name.
type Kind string

// The kinds.
const (
	Pod         Kind = "pod"
	Deployment  Kind = "deployment"
	StatefulSet Kind = "statefulset"
	Ingress     Kind = "ingress"
	Service     Kind = "service"
)

// resource returns where the API server has the kind, and kubectl's short name for it.
func (k Kind) resource() (_ schema.GroupVersionResource, short string) {
	r := schema.GroupVersionResource{Version: "v1", Resource: string(k) + "s"}
	switch k {
	case Deployment:
		r.Group, short = appsv1.GroupName, "deploy"
	case StatefulSet:
		r.Group, short = appsv1.GroupName, "sts"
	case Ingress:
		r.Group, r.Resource, short = "networking.k8s.io", "ingresses", "ing"
	case Service:
		short = "svc"
	case Pod:
		short = "po"
	}
	return r, short
}

// ParseKind reads one of the kinds as kubectl does: singular, plural or short, with or without its group.
func ParseKind(text string, kinds []Kind) (Kind, error) {
	name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ".")
	var names []string
	for _, kind := range kinds {
		if r, short := kind.resource(); slices.Contains([]string{string(kind), r.Resource, short}, name) {
			return kind, nil
		}
		names = append(names, string(kind))
	}
	return "", fmt.Errorf("%s is not a kind that this command takes: use one of %s", api.Quote(text), strings.Join(names, ", "))
}

// Object names an object in a known namespace.
type Object struct {
	Kind Kind
	Name string
}

// String returns kind/name.
func (o Object) String() string { return string(o.Kind) + "/" + o.Name }

// ParseObject reads KIND/NAME, or a NAME of the first of the kinds.
func ParseObject(text string, kinds []Kind) (o Object, err error) {
	o = Object{Kind: kinds[0], Name: text}
	if kind, name, found := strings.Cut(text, "/"); found {
		o.Name = name
		if o.Kind, err = ParseKind(kind, kinds); err != nil {
			return o, err
		}
	}
	if o.Name = strings.TrimSpace(o.Name); len(validation.IsDNS1123Subdomain(o.Name)) > 0 {
		return o, fmt.Errorf("%s is not the name of an object: write %s/NAME", api.Quote(o.Name), o.Kind)
	}
	return o, nil
}

// Names lists the objects of a kind in the client's namespace, for completion. It hides errors.
func (c *Client) Names(ctx context.Context, kind Kind) []string {
	r, _ := kind.resource()
	return c.names(ctx, r, c.Namespace)
}

// NamespaceNames is Names for namespaces.
func (c *Client) NamespaceNames(ctx context.Context) []string {
	return c.names(ctx, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "")
}

func (c *Client) names(ctx context.Context, r schema.GroupVersionResource, namespace string) (names []string) {
	const most = 1000
	if list, err := c.Dynamic.Resource(r).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: most}); err == nil {
		for i := range list.Items {
			names = append(names, list.Items[i].GetName())
		}
	}
	return names
}

// Workload is what a Deployment and a StatefulSet have in common.
type Workload struct {
	Object
	Namespace                string
	Selector                 *metav1.LabelSelector
	PodLabels                map[string]string
	Replicas, Updated, Ready int32
	// Rolling is set while it has yet to make or replace pods.
	Rolling    bool
	Conditions []appsv1.DeploymentCondition
}

// Workload reads a Deployment or a StatefulSet.
func (c *Client) Workload(ctx context.Context, namespace string, o Object) (Workload, error) {
	if o.Kind == StatefulSet {
		s, err := c.AppsV1().StatefulSets(namespace).Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return Workload{}, err
		}
		return ofStatefulSet(s), nil
	}
	d, err := c.AppsV1().Deployments(namespace).Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil {
		return Workload{}, err
	}
	return ofDeployment(d), nil
}

// Workloads lists the Deployments and StatefulSets of a namespace, or of all for "".
func (c *Client) Workloads(ctx context.Context, namespace string) (all []Workload, err error) {
	deployments, err := c.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range deployments.Items {
		all = append(all, ofDeployment(&deployments.Items[i]))
	}
	sets, err := c.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return all, err
	}
	for i := range sets.Items {
		all = append(all, ofStatefulSet(&sets.Items[i]))
	}
	return all, nil
}

func ofDeployment(d *appsv1.Deployment) Workload {
	want, s := ptr.Deref(d.Spec.Replicas, 1), &d.Status
	return Workload{
		Object: Object{Deployment, d.Name}, Namespace: d.Namespace, Selector: d.Spec.Selector, PodLabels: d.Spec.Template.Labels,
		Replicas: want, Updated: s.UpdatedReplicas, Ready: s.ReadyReplicas, Conditions: s.Conditions,
		Rolling: s.ObservedGeneration < d.Generation || !d.Spec.Paused && (s.UpdatedReplicas < want || s.Replicas > s.UpdatedReplicas),
	}
}

func ofStatefulSet(set *appsv1.StatefulSet) Workload {
	want, s, strategy := ptr.Deref(set.Spec.Replicas, 1), &set.Status, set.Spec.UpdateStrategy
	toUpdate := want
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if strategy.RollingUpdate != nil {
		toUpdate -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	return Workload{
		Object: Object{StatefulSet, set.Name}, Namespace: set.Namespace, Selector: set.Spec.Selector, PodLabels: set.Spec.Template.Labels,
		Replicas: want, Updated: s.UpdatedReplicas, Ready: s.ReadyReplicas,
		Rolling: s.ObservedGeneration < set.Generation || s.Replicas < want || s.UpdatedReplicas < toUpdate,
	}
}
