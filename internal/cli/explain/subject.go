package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/cli/kube"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Kinds are those that can be explained.
var Kinds = []kube.Kind{kube.Pod, kube.Deployment, kube.StatefulSet, kube.Ingress, kube.Service}

// Subject is the object to explain.
type Subject = kube.Object

// ParseSubject reads KIND/NAME, KIND NAME, or a pod's NAME.
func ParseSubject(args []string) (Subject, error) {
	if len(args) == 0 || len(args) > 2 || len(args) == 2 && strings.Contains(args[0], "/") {
		return Subject{}, fmt.Errorf("name one object to explain, such as %s/NAME or %s/NAME", kube.Pod, kube.Deployment)
	}
	return kube.ParseObject(strings.Join(args, "/"), Kinds)
}

// subject returns the links below the namespace, and the pods that they stand for.
func (e *explainer) subject(ctx context.Context, s Subject) ([]*Link, []*topology.Pod, error) {
	missing := fmt.Errorf("%s does not exist in namespace %s: check the name, -n and --context", s, e.namespace)
	switch s.Kind {
	case kube.Pod:
		if p := e.Store.Pods.Get(e.namespace, s.Name); p != nil {
			return []*Link{e.pod(ctx, p)}, []*topology.Pod{p}, nil
		}
	case kube.Service:
		if svc := e.Store.Services.Get(e.namespace, s.Name); svc != nil {
			return append(e.ifEmpty(svc), e.pods(ctx, e.PodsOf(svc))...), e.PodsOf(svc), nil
		}
	case kube.Ingress:
		if ing := e.Store.Ingresses.Get(e.namespace, s.Name); ing != nil {
			e.only = ing.Name
			link, pods := e.ingressSubject(ing)
			return append([]*Link{link}, e.pods(ctx, pods)...), pods, nil
		}
	case kube.Deployment, kube.StatefulSet:
		link, pods, err := e.workload(ctx, s)
		if err == nil {
			return []*Link{link.add(e.pods(ctx, pods)...)}, pods, nil
		} else if !apierrors.IsNotFound(err) {
			return nil, nil, fmt.Errorf("cannot read %s; explain one of its pods instead: %w", s, err)
		}
	}
	return nil, nil, missing
}

func (e *explainer) workload(ctx context.Context, s Subject) (*Link, []*topology.Pod, error) {
	w, err := e.Client.Workload(ctx, e.namespace, s)
	if err != nil {
		return nil, nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(w.Selector)
	if err != nil {
		return nil, nil, err
	}
	pods := slices.DeleteFunc(e.Store.Pods.In(e.namespace), func(p *topology.Pod) bool { return p.Leaving() || !selector.Matches(p.Labels) })
	link := ok(string(s.Kind), s.Name, fmt.Sprintf("%d of %d updated, %d ready", w.Updated, w.Replicas, w.Ready))
	next := output.Command("kubectl", "-n", e.namespace, "describe", s.String())
	if i := slices.IndexFunc(w.Conditions, failsToCreate); i >= 0 {
		link.mark(output.Broken, Problem{ReasonNoPods, "new pods cannot be created (" + api.Quote(w.Conditions[i].Message) + ")", "mend what refuses them", next})
	} else if len(pods) == 0 {
		link.mark(output.Warning, Problem{ReasonNoPods, s.String() + " has no pods", "scale it up, or see its Events", next})
	}
	return link, pods, nil
}

func failsToCreate(c appsv1.DeploymentCondition) bool {
	return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
}

// pods explains one pod for each way in which they stand, the longest waiting, and waiting ones first.
func (e *explainer) pods(ctx context.Context, pods []*topology.Pod) (links []*Link) {
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, func(a, b *topology.Pod) int { return a.Created.Compare(b.Created) })
	var order []string
	alike := map[string][]*topology.Pod{}
	for _, waiting := range []bool{true, false} {
		for _, p := range pods {
			if p.Waiting() != waiting {
				continue
			}
			key := e.standing(p)
			if alike[key] = append(alike[key], p); len(alike[key]) == 1 {
				order = append(order, key)
			}
		}
	}
	for _, key := range order {
		link := e.pod(ctx, alike[key][0])
		if others := len(alike[key]) - 1; others > 0 {
			link.Detail += fmt.Sprintf("; %d more like it", others)
		}
		links = append(links, link)
	}
	return links
}

// standing is equal for pods of one revision that have the same verdicts.
func (e *explainer) standing(p *topology.Pod) string {
	key := fmt.Sprint(p.Labels["pod-template-hash"], p.Labels[appsv1.ControllerRevisionHashLabelKey], p.Hold, len(p.LBCGates) > 0, p.ReadySince.IsZero())
	for _, g := range p.Gates {
		key += fmt.Sprint(" ", g.Open, g.Reason)
	}
	facts := e.Facts(p)
	for _, svc := range facts.Services {
		key += " " + svc.Name
	}
	for i := range facts.Memberships {
		key += " " + string(e.Judge(facts, &facts.Memberships[i]).Reason)
	}
	return key
}
