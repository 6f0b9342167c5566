package managed

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed/firewall"
	"github.com/podgate/podgate/internal/managed/inventory"
)

const (
	// writesPerPass bounds how long a pass goes without publishing or seeing new events.
	writesPerPass = 8
	// passGap coalesces a burst of events.
	passGap = 50 * time.Millisecond
)

// Options configures a [Provisioner].
type Options struct {
	binding.Scope
	// Installation is podgate's own namespace.
	Installation string
	ELB          inventory.API
	EC2          *firewall.EC2
	// DriftInterval is how often AWS is read again, and so the pace of the sweep. The default is 5 minutes.
	DriftInterval time.Duration
	// Linger is how long a group keeps its targets after traffic was moved away from it.
	Linger time.Duration
	// Fresh, if set, reports whether the cache has all that the last leader saw. It is asked only
	// before a change, since finding out may be costly.
	Fresh func() bool
	// Changed, if set, is called with each Ingress whose answer changed. No lock is held.
	Changed func(topology.Key)
	// GroupChanged, if set, is called with the ARN of a group whose health check was changed.
	GroupChanged func(arn string)
}

func (o *Options) isManagedClass(c *topology.IngressClass) bool {
	return c != nil && c.Controller == api.IngressController && o.ServesClass(c.Name) && api.IsManagedClass(c.Annotations)
}

// manages reports whether an Ingress asks for managed mode. One that names its own groups is bound.
func (o *Options) manages(ing *topology.Ingress) bool {
	_, bound := ing.Annotations[api.AnnotationTargetGroups]
	return !bound && o.isManagedClass(o.Store.Classes.Get("", ing.ClassName)) && o.Serves(ing.Namespace)
}

// serves tells what this installation made from what another in the same cluster did.
func (o *Options) serves(class, namespace string) bool {
	return o.ServesClass(class) && (o.Serves(namespace) || o.Store.Namespaces.Get("", namespace) == nil)
}

// Provisioner implements [ingresssource.Provisioner].
type Provisioner struct {
	opts  Options
	state state
	wake  chan struct{}

	mu sync.RWMutex
	// answers is nil until the first pass. It has only the Ingresses that managed mode concerns.
	answers map[topology.Key]*answer
}

// New returns a Provisioner that calls nothing until Run.
func New(opts Options) *Provisioner {
	opts.DriftInterval = cmp.Or(opts.DriftInterval, 5*time.Minute)
	if opts.Fresh == nil {
		opts.Fresh = func() bool { return true }
	}
	if opts.Changed == nil {
		opts.Changed = func(topology.Key) {}
	}
	p := &Provisioner{opts: opts, wake: make(chan struct{}, 1)}
	p.state = state{
		opts: &p.opts, aws: inventory.New(opts.ELB, opts.Cluster), balancers: map[string]*reading{}, startedAt: time.Now(),
		firewall: firewall.New(firewall.Options{
			EC2: opts.EC2, Cluster: opts.Cluster, Installation: opts.Installation, Serves: opts.ServesClass, DriftInterval: opts.DriftInterval,
			ClusterID: opts.Store.ClusterID, Succeeds: opts.Store.Succeeds,
		}),
	}
	return p
}

// Run works until ctx ends. Only the leader may call it, and only once the cache is complete: an
// Ingress that is missing from it has its rules collected.
func (p *Provisioner) Run(ctx context.Context) {
	p.watch()
	for ctx.Err() == nil {
		done := p.state.run(ctx, writesPerPass)
		if ctx.Err() != nil {
			return
		}
		p.publish(done)
		sleep(ctx, passGap, nil)
		sleep(ctx, time.Until(done.next), p.wake)
	}
}

// Inspect reads AWS once and changes nothing, so that Provision can answer in a process that only
// explains. What Run would still have to do is Pending.
func (p *Provisioner) Inspect(ctx context.Context) { p.publish(p.state.run(ctx, 0)) }

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}
