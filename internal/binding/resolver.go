package binding

import (
	"slices"
	"sync"

	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// Groups is a cache of target group descriptions. Lookup does not block. It returns
// [targetgroup.ErrPending] for a group that is not known yet, and may refuse one with a *Problem.
type Groups interface {
	Lookup(Ref) (targetgroup.Group, error)
}

// Resolver makes plans. Set its fields before the first call.
type Resolver struct {
	Scope
	Groups Groups
	// Provisioner may be nil.
	Provisioner Provisioner
	// Untracked, if set, is called with each Service that an Ingress has stopped sending to, some
	// time after it stopped naming it.
	Untracked func(service topology.Key)

	mu sync.Mutex
	// lingering has, for an Ingress, the Services that it still sends to but no longer names.
	lingering map[topology.Key][]string
}

// Plan returns what a source asks for now. It is empty if the source is gone.
func (r *Resolver) Plan(source Source) Plan {
	if source.Kind == KindCompanion {
		return r.planCompanion(source)
	}
	return r.planIngress(Source{Kind: KindIngress, Key: source.Key})
}

// SourcesOf returns the sources of this installation that may bind a Service.
func (r *Resolver) SourcesOf(service topology.Key) (sources []Source) {
	for _, ing := range r.Store.IngressesOf(service) {
		if r.Standing(ing) != Foreign || ing.Finalized {
			sources = append(sources, Source{Kind: KindIngress, Key: ing.Key()})
		}
	}
	for _, tgb := range r.Store.BindingsOf(service) {
		sources = append(sources, Source{Kind: KindCompanion, Key: tgb.Key()})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, services := range r.lingering {
		if source := (Source{Kind: KindIngress, Key: key}); key.Namespace == service.Namespace && slices.Contains(services, service.Name) && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// Track makes SourcesOf find an Ingress by the Services that only its plan names. Call it before
// reading the plan's targets, so that no change to them is missed.
func (r *Resolver) Track(plan *Plan) {
	var services []string
	if ing := r.Store.Ingresses.Get(plan.Source.Namespace, plan.Source.Name); ing != nil {
		for i := range plan.Bindings {
			if b := &plan.Bindings[i]; b.Service != nil && len(backendsOn(ing, b.Service.Name)) == 0 {
				services = append(services, b.Service.Name)
			}
		}
	}
	for _, service := range r.swapLingering(plan.Source.Key, services) {
		if r.Untracked != nil && !slices.Contains(services, service) {
			r.Untracked(topology.Key{Namespace: plan.Source.Namespace, Name: service})
		}
	}
}

func (r *Resolver) swapLingering(ingress topology.Key, services []string) (before []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before = r.lingering[ingress]
	if delete(r.lingering, ingress); len(services) > 0 {
		if r.lingering == nil {
			r.lingering = map[topology.Key][]string{}
		}
		r.lingering[ingress] = services
	}
	return before
}

// Of returns the bindings, usable or not, of the Services that a pod belongs to.
func (r *Resolver) Of(services []*topology.Service) (bindings []Binding) {
	for _, svc := range services {
		for _, source := range r.SourcesOf(svc.Key()) {
			for _, b := range r.Plan(source).Bindings {
				if b.Backend.Service == svc.Name {
					bindings = append(bindings, b)
				}
			}
		}
	}
	return bindings
}

// bind resolves a backend and its group. The group is looked up even if the backend is missing,
// so that the problem freezes that group and no other.
func (r *Resolver) bind(source Source, backend topology.Backend, ref Ref) Binding {
	b := Binding{Source: source, Backend: backend, Ref: ref}
	missing, unknown := r.findBackend(&b), r.findGroup(&b)
	switch {
	case missing != nil:
		b.Problem = missing
	case unknown != nil:
		b.Problem = unknown
	default:
		b.Problem = r.permit(&b)
	}
	return b
}

func (r *Resolver) findGroup(b *Binding) *Problem {
	group, err := r.Groups.Lookup(b.Ref)
	if err != nil {
		return ProblemOf(b.Ref.Group, err)
	}
	b.setGroup(group)
	return nil
}

func (r *Resolver) planCompanion(source Source) Plan {
	plan := Plan{Source: source}
	tgb := r.Store.Bindings.Get(source.Namespace, source.Name)
	switch {
	case tgb == nil || tgb.Deleting() || !r.Serves(source.Namespace):
	case tgb.Instance:
		b := Binding{Source: source, Backend: tgb.Backend, Instance: true}
		_ = r.findBackend(&b) // Nothing is read or gated, so a missing backend is for LBC to report.
		plan.Bindings = []Binding{b}
	default:
		plan.Bindings = []Binding{r.bind(source, tgb.Backend, Ref{Group: tgb.Group, Role: tgb.Role})}
	}
	return plan
}

// Lingering returns the Services that Track last recorded for an Ingress.
func (r *Resolver) Lingering(ingress topology.Key) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lingering[ingress]
}
