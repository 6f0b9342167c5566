package topology

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/api"
)

// MetaOf returns what an object of any kind has.
func MetaOf[T any](object *T) *Meta { return metaIn(object) }

// MayBind reports whether an object could tie pods of its namespace to a load balancer. It looks at
// the object alone, so it errs on the side of yes: an IngressClass may be made or changed later.
func MayBind[T any](object *T) bool {
	switch o := any(object).(type) {
	case *Ingress, *TargetGroupBinding:
		return true
	case *Service:
		return o.Type == corev1.ServiceTypeLoadBalancer || len(o.Annotations) > 0
	}
	return false
}

// OptedIn reports whether the namespace asks for injection, in whatever spelling.
func (n *Namespace) OptedIn() bool {
	return n.Labels.Has(api.LabelInject) && n.Labels[api.LabelInject] != "disabled"
}

// Marked reports whether the pod concerns podgate even where nothing binds it: it has a gate, a label
// or an annotation of podgate's.
func (p *Pod) Marked() bool {
	return len(p.Gates) > 0 || pick(p.Labels, ourPrefix) != nil || pick(p.Annotations, ourPrefix) != nil
}
