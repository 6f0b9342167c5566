package binding

import (
	"slices"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// Claim is a claim on a group, with the way to reach the group.
type Claim struct {
	Ref Ref
	targetgroup.Claim
}

// Declaration is everything that one object wants registered.
type Declaration struct {
	Object  Object
	Claims  []Claim
	Partial bool
	// Waiting and Unprotected are the claimed pods that have a closed gate, and no gate.
	Waiting, Unprotected []*topology.Pod
	Notices              []problem.Problem
}

// PodClaims returns the suitable pods behind a plan's usable bindings.
func (r *Registry) PodClaims(plan *Plan) Declaration {
	d := Declaration{Object: plan.Object, Partial: plan.Partial()}
	for i := range plan.Bindings {
		b := &plan.Bindings[i]
		if b.Problem != nil || b.Instance {
			continue
		}
		endpoints, ignored := r.Store.Endpoints(b.Service, b.Port, b.Group.IPv6)
		claim := d.claim(b)
		claim.Targets = slices.Grow(claim.Targets, len(endpoints))
		for _, e := range endpoints {
			if topology.IsPodSuitableAsIPTarget(e.Pod) {
				claim.Targets = append(claim.Targets, Target(e))
				d.count(e.Pod)
			}
		}
		if ignored > 0 && !b.Observed {
			d.Notices = append(d.Notices, *problem.New(api.ReasonEndpointsIgnored, "some endpoints of Service %s are not registered", api.Quote(b.Service.Name)).
				WithFix("each needs a targetRef to a pod of this namespace that has its address"))
		}
	}
	return d
}

// NodeClaims returns the eligible nodes, for each of a plan's usable instance-type groups, as claims of
// another kind than its own.
func (r *Registry) NodeClaims(plan *Plan, as Kind) Declaration {
	d := Declaration{Object: Object{Kind: as, Key: plan.Object.Key}, Partial: plan.Partial()}
	for i := range plan.Bindings {
		b := &plan.Bindings[i]
		if b.Problem != nil || !b.Instance || b.Observed {
			continue
		}
		claim := d.claim(b)
		for _, n := range r.Store.Nodes.All() {
			if n.Eligible {
				address := targetgroup.Address{ID: n.InstanceID, Port: b.Port.NodePort}
				claim.Targets = append(claim.Targets, targetgroup.Target{Address: address, Owner: n.Owner, Since: n.Created})
			}
		}
	}
	return d
}

// claim returns the one claim on a binding's group.
func (d *Declaration) claim(b *Binding) *Claim {
	i := slices.IndexFunc(d.Claims, func(c Claim) bool { return c.Group.ARN == b.Group.ARN })
	if i < 0 {
		i = len(d.Claims)
		d.Claims = append(d.Claims, Claim{Ref: b.Ref, Claim: targetgroup.Claim{Group: b.Group, Observe: b.Observed, Exclusive: b.Exclusive}})
	}
	return &d.Claims[i]
}

func (d *Declaration) count(p *topology.Pod) {
	switch {
	case p.Waiting():
		d.Waiting = append(d.Waiting, p)
	case len(p.Gates) == 0:
		d.Unprotected = append(d.Unprotected, p)
	}
}
