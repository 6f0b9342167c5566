package managed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/podgate/podgate/internal/kube/topology"
)

// watch wakes the loop only for what may concern it, so that other Ingresses cost it nothing.
func (p *Provisioner) watch() {
	store := p.opts.Store
	store.Classes.Watch(func(_, _ *topology.IngressClass) { p.signal() })
	store.Namespaces.Watch(func(_, _ *topology.Namespace) {
		if p.hasManagedClass() {
			p.signal()
		}
	})
	store.Ingresses.Watch(p.ingressChanged)
	store.Services.Watch(func(before, after *topology.Service) { p.serviceChanged(cmp.Or(after, before).Key()) })
	store.Pods.Watch(p.podChanged)
	store.Slices.Watch(func(before, after *topology.Slice) {
		if s := cmp.Or(after, before); s.HandMade {
			p.serviceChanged(topology.Key{Namespace: s.Namespace, Name: s.Service})
		}
	})
}

func (p *Provisioner) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *Provisioner) hasManagedClass() bool {
	return slices.ContainsFunc(p.opts.Store.Classes.All(), p.opts.isManagedClass)
}

func (p *Provisioner) ingressChanged(before, after *topology.Ingress) {
	for _, ing := range []*topology.Ingress{before, after} {
		if ing == nil {
			continue
		}
		if a, published := p.answerFor(ing.Key()); a != nil || !published || ing.ClassName == "" && p.hasManagedClass() || p.opts.manages(ing) {
			p.signal()
		}
	}
}

func (p *Provisioner) serviceChanged(service topology.Key) {
	if slices.ContainsFunc(p.opts.Store.IngressesOf(service), p.opts.manages) {
		p.signal()
	}
}

// podChanged ignores readiness: a pod's ports and probes are fixed when it is created.
func (p *Provisioner) podChanged(before, after *topology.Pod) {
	same := before != nil && after != nil && before.UID == after.UID && before.Leaving() == after.Leaving()
	if same && maps.Equal(before.Labels, after.Labels) || !p.hasManagedClass() {
		return
	}
	for _, pod := range []*topology.Pod{before, after} {
		if pod == nil {
			continue
		}
		for _, svc := range p.opts.Store.ServicesOf(pod) {
			p.serviceChanged(svc.Key())
		}
	}
}
