// Package tgb is the [binding.Source] of TargetGroupBindings. AWS Load Balancer Controller (LBC)
// registers their targets, and podgate only observes them.
package tgb

import (
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Kind is the source's kind.
const Kind binding.Kind = "targetgroupbinding"

// Source implements [binding.Source]. The cache has bindings in companion mode only.
type Source struct{ binding.Binder }

// New returns a Source.
func New(binder binding.Binder) *Source { return &Source{binder} }

// Kind implements [binding.Source].
func (*Source) Kind() binding.Kind { return Kind }

// All implements [binding.Source].
func (s *Source) All() (all []binding.Summary) {
	for _, tgb := range s.Store.Bindings.All() {
		all = append(all, binding.Summary{
			Object: binding.Object{Kind: Kind, Key: tgb.Key()}, UID: tgb.UID, Backends: []topology.Backend{tgb.Backend}, Groups: []string{tgb.Group},
		})
	}
	return all
}

// ForService implements [binding.Source].
func (s *Source) ForService(service topology.Key) []topology.Key {
	return topology.Keys(s.Store.BindingsOf(service)...)
}

// Plan implements [binding.Source].
func (s *Source) Plan(key topology.Key) binding.Plan {
	plan := binding.Plan{Object: binding.Object{Kind: Kind, Key: key}}
	tgb := s.Store.Bindings.Get(key.Namespace, key.Name)
	if tgb == nil {
		return plan
	}
	plan.Subject = event.Binding(&tgb.Meta)
	b := binding.Binding{Object: plan.Object, Backend: tgb.Backend, Instance: tgb.Instance, Observed: true}
	switch {
	case tgb.Deleting() || !s.Serves(key.Namespace):
		return plan
	case tgb.Instance:
		// Nothing is read or gated, so a missing backend is for LBC to report.
		b.Service, b.Port, _ = s.FindBackend(key.Namespace, b.Backend)
	default:
		b.Ref = binding.Ref{Group: tgb.Group, Role: tgb.Role}
		s.Bind(&b)
	}
	plan.Bindings = []binding.Binding{b}
	return plan
}

// Front implements [binding.Source].
func (s *Source) Front(svc *topology.Service) binding.Front {
	f := binding.Front{Expected: s.expected(svc)}
	add := func(instance, network bool) {
		f.Backend, f.Network = f.Backend || !instance, f.Network || network && !instance
	}
	for _, tgb := range s.Store.BindingsOf(svc.Key()) {
		add(tgb.Instance, tgb.Network)
	}
	for _, expected := range f.Expected {
		add(expected.Instance, expected.Network)
	}
	f.Observed = f.Backend
	return f
}

// Watch implements [binding.Source].
func (s *Source) Watch(changed func(service topology.Key)) {
	s.Store.Bindings.Watch(func(before, after *topology.TargetGroupBinding) {
		for _, tgb := range []*topology.TargetGroupBinding{before, after} {
			if tgb != nil {
				changed(topology.Key{Namespace: tgb.Namespace, Name: tgb.Backend.Service})
			}
		}
	})
	// These change what is expected for Ingresses other than their own.
	behindAll := func() {
		for _, ing := range s.Store.Ingresses.All() {
			for _, service := range ing.Services() {
				changed(service)
			}
		}
	}
	s.Store.ClassParams.Watch(func(_, _ *topology.ClassParams) { behindAll() })
	s.Store.Ingresses.Watch(func(before, after *topology.Ingress) {
		if s.Companion && redirectOf(before) != redirectOf(after) {
			behindAll()
		}
	})
}
