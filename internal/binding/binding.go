// Package binding works out which target groups a Service port may use, from the three sources:
// an Ingress's annotation, a managed IngressClass, and a TargetGroupBinding. It reads only caches.
package binding

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// Kind is the kind of a Source.
type Kind string

// The kinds of Source. An Ingress claims its instance-type groups apart, as KindNodes, so that a
// change of nodes need not touch its other claims.
const (
	KindIngress   Kind = "ingress"
	KindNodes     Kind = "nodes"
	KindCompanion Kind = "targetgroupbinding"
)

// Source is the object that asks for a binding.
type Source struct {
	Kind Kind
	topology.Key
}

// String returns kind/namespace/name, which is the claimant's name in the ledger.
func (s Source) String() string { return string(s.Kind) + "/" + s.Key.String() }

// ParseSource is the inverse of String.
func ParseSource(claimant string) Source {
	kind, rest, _ := strings.Cut(claimant, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return Source{Kind: Kind(kind), Key: topology.Key{Namespace: namespace, Name: name}}
}

// Ref is how a source names a group.
type Ref struct {
	// Group is an ARN or a name.
	Group string
	// Role is the IAM role to reach it with, if the source names one.
	Role string
}

// Binding ties a Service port to a target group.
type Binding struct {
	Source Source
	// Backend is as the source spells it, and zero if that cannot be told.
	Backend topology.Backend
	// Service and Port are set if the backend exists.
	Service *topology.Service
	Port    topology.ServicePort
	Ref     Ref
	// Group is set if the group has been looked up, even if it may not be used.
	Group targetgroup.Group
	// Instance is set if the group's targets are nodes.
	Instance  bool
	Exclusive bool
	// Routed is set for a managed group that its Ingress wants in a rule, whether or not it is yet.
	Routed bool
	// Problem is nil for a binding that can be used.
	Problem *Problem
}

// Observed reports whether another controller registers the targets.
func (b *Binding) Observed() bool { return b.Source.Kind == KindCompanion }

// Target returns an endpoint as a target.
func Target(e topology.Endpoint) targetgroup.Target {
	return targetgroup.Target{
		Address: targetgroup.Address{ID: e.IP, Port: e.Port},
		Owner:   e.Pod.Owner, Zone: e.Zone, Since: e.Pod.ReadySince, Waiting: e.Pod.Waiting(),
	}
}

func (b *Binding) setGroup(g targetgroup.Group) {
	b.Group, b.Instance = g, g.TargetType == types.TargetTypeEnumInstance
}

// Plan is what one source asks for.
type Plan struct {
	Source   Source
	Bindings []Binding
	// Notices are worth telling, and hold no gate.
	Notices []Problem
	// Cleaning is set while something made for a former managed Ingress is being removed.
	Cleaning bool
}

// Partial reports whether some binding cannot be used, so that the plan may be missing claims.
func (p *Plan) Partial() bool {
	for i := range p.Bindings {
		if p.Bindings[i].Problem != nil {
			return true
		}
	}
	return false
}

// Problems returns the distinct notices and lasting problems.
func (p *Plan) Problems() []Problem {
	problems := append([]Problem(nil), p.Notices...)
	seen := map[string]bool{}
	for i := range p.Bindings {
		if problem := p.Bindings[i].Problem; problem != nil && !problem.Pending() && !seen[problem.Message] {
			seen[problem.Message], problems = true, append(problems, *problem)
		}
	}
	return problems
}

// Refs returns the groups that the plan needs to have looked up.
func (p *Plan) Refs() (refs []Ref) {
	for i := range p.Bindings {
		if ref := p.Bindings[i].Ref; ref.Group != "" {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Provisioner makes the groups of Ingresses whose class names listeners.
type Provisioner interface {
	// Provision answers from memory. It is called with a [targetgroup.Manager]'s lock held, so it
	// must not wait for anything that calls one.
	Provision(*topology.Ingress) Provision
}

// Provision is what a Provisioner has for one Ingress.
type Provision struct {
	// Managed is set if the class names listeners, or something of the Ingress is still held.
	Managed bool
	// Entries are the groups that must hold targets now. Their Services need not be backends any
	// more: a group serves until the rules have moved off it.
	Entries []api.GroupEntry
	// Problems hold the gates of their Backend's pods, or of all backends' if it is zero.
	Problems []Problem
	Notices  []Problem
	// Pending says that Entries may be incomplete. Targets stay, and pods with no entry wait.
	Pending bool
	// Cleaning holds the finalizer, for a bounded time.
	Cleaning bool
}
