package app

import (
	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// sync hands a source to its controller.
func (t *term) sync(source binding.Source) {
	if source.Kind == binding.KindCompanion {
		t.companions.Add(source.Key)
	} else {
		t.ingresses.Add(source.Key)
	}
}

// notify hands news of a target group to the controller that waits for it.
func (t *term) notify(e targetgroup.Event) {
	source := binding.ParseSource(e.Claimant)
	switch e.Kind {
	case targetgroup.StatusChanged:
		key, _ := topology.ParseOwner(e.Owner)
		t.gates.Add(key)
	case targetgroup.Deregistered:
		t.departures.Deregistered(e.Owner, e.ARN)
	case targetgroup.Cleaned:
		t.sync(source)
	case targetgroup.LastTargetsKept:
		if ing := t.Store.Ingresses.Get(source.Namespace, source.Name); ing != nil {
			t.Events.Warn(event.Ingress(&ing.Meta), api.ReasonLastTargetsKept, "no target of target group "+binding.GroupName(e.ARN)+
				" is ready, so the last ones stay registered and the load balancer can fail open: check their readiness probes")
		}
	}
}
