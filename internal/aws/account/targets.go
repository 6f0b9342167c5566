package account

import (
	"context"
	"slices"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/feed"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// Targets registers and deregisters targets, and knows their health, with a manager for each account.
type Targets struct {
	// Events has the news of every manager.
	Events feed.Feed[targetgroup.Event]

	routes   Routes
	managers []*targetgroup.Manager
}

// NewTargets returns Targets that call nothing until Start. It fills in the options that differ by account.
func NewTargets(groups *Groups, o targetgroup.Options) *Targets {
	t := &Targets{routes: groups.routes}
	for i, a := range t.routes.Accesses {
		o.API, o.Budget, o.Directory, o.Notify = a.API, budget{a.Budget}, groups.directories[i], t.Events.Publish
		t.managers = append(t.managers, targetgroup.New(o))
	}
	return t
}

// Start works until ctx ends.
func (t *Targets) Start(ctx context.Context) error { return runAll(ctx, t.managers) }

// Restore takes back a ledger record. Call it before the first Declare.
func (t *Targets) Restore(r targetgroup.Record) {
	if i, err := t.routes.Find(binding.Ref{Group: r.ARN}); err == nil {
		t.managers[i].Restore(r)
	}
}

// Declare replaces what an object wants, in every account. The calls to AWS follow in the background.
func (t *Targets) Declare(d *binding.Declaration) {
	for i, manager := range t.managers {
		own := targetgroup.Declaration{Claimant: d.Object.String(), Tenant: d.Object.Namespace, Partial: d.Partial}
		for j := range d.Claims {
			if t.routes.leads(d.Claims[j].Ref, i) {
				own.Claims = append(own.Claims, d.Claims[j].Claim)
			}
		}
		manager.Declare(own)
	}
}

// of returns the manager of a usable binding.
func (t *Targets) of(b *binding.Binding) *targetgroup.Manager {
	i, _ := t.routes.Find(b.Ref)
	return t.managers[i]
}

// Status returns what is known of a declared target of a usable binding.
func (t *Targets) Status(b *binding.Binding, target targetgroup.Target) targetgroup.Status {
	return t.of(b).Status(b.Group.ARN, target)
}

// MayOpen reports whether pacing lets a gate open for a healthy target of a usable binding.
func (t *Targets) MayOpen(b *binding.Binding) bool { return t.of(b).Release(b.Group.ARN) }

// Cleaning reports whether targets that an object gave up are still to be removed.
func (t *Targets) Cleaning(object binding.Object) bool {
	return slices.ContainsFunc(t.managers, func(m *targetgroup.Manager) bool { return m.Cleaning(object.String()) })
}
