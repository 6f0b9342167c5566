package topology

import (
	"github.com/podgate/podgate/internal/api"
)

// OptedIn reports whether the namespace asks for injection, in whatever spelling.
func (n *Namespace) OptedIn() bool {
	return n.Labels.Has(api.LabelInject) && n.Labels[api.LabelInject] != "disabled"
}

// Marked reports whether the pod concerns podgate even where nothing binds it: it has a gate, a label
// or an annotation of podgate's.
func (p *Pod) Marked() bool {
	return len(p.Gates) > 0 || pick(p.Labels, ourPrefix) != nil || pick(p.Annotations, ourPrefix) != nil
}
