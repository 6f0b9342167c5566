// Package source lists the kinds of object that bind a Service to a target group. CONTRIBUTING.md has
// the steps to add one.
package source

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/source/ingress"
	"github.com/podgate/podgate/internal/source/service"
	"github.com/podgate/podgate/internal/source/tgb"
)

// NewRegistry returns every source. A caller that makes no plan, as the webhook, passes nil for
// groups, and one without managed mode for provisioner.
func NewRegistry(scope *binding.Scope, groups binding.Groups, provisioner ingress.Provisioner) *binding.Registry {
	r, binder := binding.NewRegistry(scope), binding.Binder{Scope: scope, Groups: groups}
	if provisioner != nil {
		provisioner.Watch(r.Forget) // This is the first watcher, so the others see the new plan.
	}
	r.Add(ingress.New(binder, provisioner), ingress.NodesKind)
	r.Add(service.New(binder), service.NodesKind)
	r.Add(tgb.New(binder))
	r.Add(tgb.NewAutoMode(binder))
	return r
}

// MayBind reports whether a cached object could tie pods of its namespace to a load balancer. It looks
// at the object alone, so it errs on the side of yes: an IngressClass may be made or changed later.
func MayBind[T any](object *T) bool {
	switch o := any(object).(type) {
	case *topology.Ingress, *topology.TargetGroupBinding:
		return true
	case *topology.Service:
		return o.Type == corev1.ServiceTypeLoadBalancer || len(o.Annotations) > 0 || service.Binds(o)
	}
	return false
}
