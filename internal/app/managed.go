package app

import (
	"context"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/managed"
	"github.com/podgate/podgate/internal/managed/firewall"
	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/internal/topology"
)

// provision sets the resolver's Provisioner, and returns what runs it.
func (t *term) provision() func(context.Context) error {
	p := managed.New(managed.Options{
		Scope: t.resolver.Scope, ELB: t.accounts.Home().API.(inventory.API), EC2: firewall.NewEC2(t.AWS),
		DriftInterval: t.opts.DriftInterval, Linger: t.opts.Hold,
		Changed: func(key topology.Key) { t.watcher.PlanChanged(binding.Source{Kind: binding.KindIngress, Key: key}) },
	})
	t.resolver.Provisioner = p
	return func(ctx context.Context) error {
		p.Run(ctx)
		return nil
	}
}
