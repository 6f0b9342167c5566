// Package node keeps instance-type target groups in step with the nodes that may take traffic.
// It claims them apart from the Ingress's other groups, so a node's change resyncs no Ingress.
package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/queue"
)

// Controller declares nodes as targets. It need not be Run unless nodes are watched.
type Controller struct {
	resolver *binding.Resolver
	accounts *account.Set

	// mu is held from plan to declaration, so that an older one cannot overtake a newer.
	mu sync.Mutex
	// claiming has the Ingresses that have, or may have, an instance-type group.
	claiming map[topology.Key]bool
}

// New returns a Controller.
func New(resolver *binding.Resolver, accounts *account.Set) *Controller {
	return &Controller{resolver: resolver, accounts: accounts, claiming: map[topology.Key]bool{}}
}

// Restore notes an Ingress that the ledger names as a claimant of nodes.
func (c *Controller) Restore(ingress topology.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claiming[ingress] = true
}

// Sync follows a change to an Ingress's plan.
func (c *Controller) Sync(plan *binding.Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claiming[plan.Source.Key] || slices.ContainsFunc(plan.Bindings, func(b binding.Binding) bool { return b.Instance }) {
		c.declare(plan.Source.Key)
	}
}

func (c *Controller) declare(ingress topology.Key) {
	plan := c.resolver.Plan(binding.Source{Kind: binding.KindIngress, Key: ingress})
	d := c.resolver.NodeClaims(&plan)
	c.accounts.Declare(&d)
	if c.claiming[ingress] = true; len(d.Claims) == 0 && !d.Partial {
		delete(c.claiming, ingress)
	}
}

// Run follows changes to nodes until ctx ends. Heartbeats do not reach it: the cache trims them away.
func (c *Controller) Run(ctx context.Context, o queue.Options) error {
	type allNodes struct{}
	q := queue.New("node", o, func(context.Context, allNodes, bool) (time.Duration, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for ingress := range c.claiming {
			c.declare(ingress)
		}
		return 0, nil
	})
	c.resolver.Store.Nodes.Watch(func(_, _ *topology.Node) { q.Add(allNodes{}) })
	q.Add(allNodes{}) // For a change between the first Sync and the line above.
	return q.Run(ctx)
}
