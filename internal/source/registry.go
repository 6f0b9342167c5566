// Package source lists the kinds of object that bind a Service to a target group. A new kind is one
// package here, its controller, and one line in NewRegistry.
package source

import (
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/source/ingress"
	"github.com/podgate/podgate/internal/source/tgb"
)

// NewRegistry returns every source. A caller that makes no plan, as the webhook, passes nil for
// groups, and one without managed mode for provisioner.
func NewRegistry(scope *binding.Scope, groups binding.Groups, provisioner ingress.Provisioner) *binding.Registry {
	r, binder := binding.NewRegistry(scope), binding.Binder{Scope: scope, Groups: groups}
	if provisioner != nil {
		provisioner.Watch(r.Forget) // This is the first watcher, so the others see the new plan.
	}
	ingresses := ingress.New(binder, provisioner)
	r.Add(
		ingresses,
		ingress.Nodes{Source: ingresses},
		tgb.New(binder),
	)
	return r
}
