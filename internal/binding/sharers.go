package binding

import (
	"slices"

	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// sharers has the Services that each requester binds to a shared group. One that does not exist is nil.
type sharers map[Object][]*topology.Service

func (r *Registry) sharersOf(record targetgroup.Record) sharers {
	if len(record.Requesters) < 2 {
		return nil
	}
	s := sharers{}
	for _, requester := range record.Requesters {
		object := ParseObject(requester)
		for _, b := range r.Plan(object).Bindings {
			if GroupName(b.Ref.Group) == GroupName(record.ARN) {
				s[object] = append(s[object], r.Store.Services.Get(object.Namespace, b.Backend.Service))
			}
		}
	}
	return s
}

// unrelated returns the requesters whose Services select other pods, if another's Service accounts for
// this one. The ledger does not say for whom a target was registered, and a Service that is scaled to zero
// must not pass for one that has lost its neighbour's pods.
func (s sharers) unrelated(store *topology.Store, p *topology.Pod) map[Object]bool {
	if p == nil || len(s) == 0 {
		return nil
	}
	selects := func(svc *topology.Service) bool {
		return svc != nil && store.Has(svc, p)
	}
	unclear := func(svc *topology.Service) bool { return svc == nil || len(svc.Selector) == 0 }
	unrelated, accounted := map[Object]bool{}, false
	for object, services := range s {
		if slices.ContainsFunc(services, selects) {
			accounted = true
		} else {
			unrelated[object] = !slices.ContainsFunc(services, unclear)
		}
	}
	if !accounted {
		return nil
	}
	return unrelated
}
