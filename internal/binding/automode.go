package binding

import (
	"slices"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// Gates reports whether a pod has a gate that waits for its health in the binding's group. For a
// binding of EKS Auto Mode only Auto Mode's gate does.
func (b *Binding) Gates(p *topology.Pod) bool {
	if b.AutoMode {
		return slices.Contains(p.AutoModeGates, b.Object.Name)
	}
	return len(p.Gates) > 0
}

// Registrar names the controller that registers the targets of an observed binding.
func (b *Binding) Registrar() string {
	if b.AutoMode {
		return "EKS Auto Mode"
	}
	return "AWS Load Balancer Controller"
}

// NoAutoModeGate is the problem of pods behind EKS Auto Mode that lack its gate.
func NoAutoModeGate() *problem.Problem {
	return problem.New(api.ReasonNoAutoModeGate, "behind EKS Auto Mode, a pod without Auto Mode's own gate is Ready before the load balancer uses it").
		WithFix("label the namespace %s=enabled, and restart pods that are older than that label or than their TargetGroupBinding", api.AutoModeInjectLabel)
}
