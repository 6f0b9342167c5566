package binding

import (
	"slices"
	"strings"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

func (r *Resolver) planIngress(source Source) Plan {
	plan := Plan{Source: source}
	ing := r.Store.Ingresses.Get(source.Namespace, source.Name)
	if ing == nil {
		return plan
	}
	standing := r.Standing(ing)
	var provision Provision
	if r.Provisioner != nil {
		provision = r.Provisioner.Provision(ing)
	}
	_, annotated := ing.Annotations[api.AnnotationTargetGroups]
	switch {
	case standing == Sibling && !ing.Deleting():
		// The other installation may have adopted what we registered, so it is not removed.
		plan.Bindings = []Binding{{Source: source, Problem: Problemf(api.ReasonWaitingForBackend, "another installation serves this Ingress")}}
	case standing == Orphaned && !ing.Deleting():
		r.hold(&plan, ing.Backends, Problemf(api.ReasonIngressClassMissing,
			"IngressClass %s is gone, so targets stay as they are and no pod is added: restore it", api.Quote(ing.ClassName)))
	case r.Misclassed(ing):
		r.addManaged(&plan, nil, provision)
		plan.Notices = append(plan.Notices, *Problemf(api.ReasonWrongIngressClass,
			"the class %s is not podgate's, so the annotation %s has no effect: set spec.ingressClassName to a class of the controller %s, or remove the annotation",
			api.Quote(ing.ClassName), api.AnnotationTargetGroups, api.IngressController))
	case standing != Ours || ing.Deleting():
		r.addManaged(&plan, nil, provision)
	case annotated:
		r.addBound(&plan, ing)
		r.addManaged(&plan, nil, provision)
	case provision.Managed:
		r.addManaged(&plan, ing.Backends, provision)
	default:
		plan.Notices = []Problem{*Problemf(api.ReasonInvalidAnnotation,
			"the Ingress names no target group, so nothing is registered: add the annotation %s", api.AnnotationTargetGroups)}
	}
	return plan
}

func (r *Resolver) addBound(plan *Plan, ing *topology.Ingress) {
	if ing.GroupsErr != nil {
		r.hold(plan, ing.Backends, annotationProblem("%s", ing.GroupsErr))
		return
	}
	var mistyped *Problem
	for _, entry := range ing.Groups {
		backend, problem := r.match(ing, entry)
		b := Binding{Source: plan.Source, Ref: Ref{Group: entry.Group}, Problem: problem}
		if problem == nil {
			b = r.bind(plan.Source, backend, b.Ref)
		} else {
			_, mistyped = r.findGroup(&b), problem
		}
		plan.Bindings = append(plan.Bindings, b)
	}
	if mistyped != nil {
		// The entry may have been meant for any backend that has none.
		r.hold(plan, r.unbound(plan, ing.Backends), mistyped)
	}
}

func (r *Resolver) addManaged(plan *Plan, backends []topology.Backend, p Provision) {
	plan.Cleaning, plan.Notices = p.Cleaning, append(plan.Notices, p.Notices...)
	for _, entry := range p.Entries {
		b := r.bind(plan.Source, topology.Backend{Service: entry.Service, Port: entry.Port}, Ref{Group: entry.Group})
		b.Routed = slices.ContainsFunc(backends, func(named topology.Backend) bool { return named.Service == entry.Service && b.Port.Is(named.Port) })
		plan.Bindings = append(plan.Bindings, b)
	}
	for _, problem := range p.Problems {
		if problem.Backend == (topology.Backend{}) {
			r.hold(plan, backends, &problem)
		} else {
			r.hold(plan, []topology.Backend{problem.Backend}, &problem)
		}
	}
	if p.Pending {
		r.hold(plan, r.unbound(plan, backends), Problemf(api.ReasonWaitingForBackend, "the target group of ingress/%s is being made", plan.Source.Name))
	}
}

// hold adds a broken binding for each backend, so that its pods wait. With no backend it adds one
// all the same, so that the plan is partial.
func (r *Resolver) hold(plan *Plan, backends []topology.Backend, problem *Problem) {
	if len(backends) == 0 {
		backends = []topology.Backend{{}}
	}
	for _, backend := range backends {
		plan.Bindings = append(plan.Bindings, Binding{Source: plan.Source, Backend: backend, Problem: problem})
	}
}

func (r *Resolver) unbound(plan *Plan, backends []topology.Backend) []topology.Backend {
	return slices.DeleteFunc(slices.Clone(backends), func(backend topology.Backend) bool {
		return slices.ContainsFunc(plan.Bindings, func(b Binding) bool { return r.same(plan.Source.Namespace, b.Backend, backend) })
	})
}

// match finds the backend that an entry means.
func (r *Resolver) match(ing *topology.Ingress, entry api.GroupEntry) (topology.Backend, *Problem) {
	candidates, written := ing.Backends, topology.Backend{Service: entry.Service, Port: entry.Port}
	if entry.Service != "" {
		candidates = backendsOn(ing, entry.Service)
	}
	switch {
	case len(ing.Backends) == 0:
		return written, annotationProblem("the Ingress has no Service backend: add one")
	case len(candidates) == 0:
		return written, annotationProblem("Service %s is not a backend of the Ingress: use one of %s", api.Quote(entry.Service), list(ing.Backends))
	case entry.Port == "" && slices.ContainsFunc(candidates, func(c topology.Backend) bool { return !r.same(ing.Namespace, c, candidates[0]) }):
		return written, annotationProblem("target group %s could be for %s: write SERVICE:PORT=GROUP", GroupName(entry.Group), list(candidates))
	case entry.Port == "":
		return candidates[0], nil
	}
	if i := slices.IndexFunc(candidates, func(c topology.Backend) bool { return r.same(ing.Namespace, c, written) }); i >= 0 {
		return candidates[i], nil
	}
	if r.Store.Services.Get(ing.Namespace, entry.Service) == nil {
		return written, nil // Only the Service can tell whether a name and a number are one port.
	}
	return written, annotationProblem("%s is not a backend of the Ingress: use the Service's port, one of %s", written, list(candidates))
}

// same reports whether two backends are one Service port, however each is spelled.
func (r *Resolver) same(namespace string, a, b topology.Backend) bool {
	if a == b || a.Service != b.Service {
		return a == b
	}
	svc := r.Store.Services.Get(namespace, a.Service)
	if svc == nil {
		return false
	}
	port, found := svc.Port(a.Port)
	return found && port.Is(b.Port)
}

func backendsOn(ing *topology.Ingress, service string) (backends []topology.Backend) {
	for _, b := range ing.Backends {
		if b.Service == service {
			backends = append(backends, b)
		}
	}
	return backends
}

func annotationProblem(format string, args ...any) *Problem {
	return Problemf(api.ReasonInvalidAnnotation, "annotation "+api.AnnotationTargetGroups+": "+format, args...)
}

func list(backends []topology.Backend) string {
	const most = 8
	var names []string
	for _, b := range backends[:min(most, len(backends))] {
		names = append(names, b.String())
	}
	if len(backends) > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
