package app

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/podgate/podgate/controllers/optout"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
)

// addOptOut is for the leader, and takes its clients.
func (p *process) addOptOut(mgr manager.Manager, c clients) error {
	if !p.opts.Drain {
		return nil
	}
	scope := &binding.Scope{Store: p.store, Policy: p.opts.Policy}
	labeller := &optout.Reconciler{Scope: scope, Holds: p.opts.Holds, Cluster: drain.NewCluster(c.typed)}
	return labeller.SetupWithManager(mgr)
}
