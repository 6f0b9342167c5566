// Package ingress reconciles one Ingress at a time, from the cache: it declares the targets, keeps
// the finalizer, and writes the load balancer's name to the status.
package ingress

import (
	"context"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/claimant"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/queue"
)

// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses;ingresses/status,verbs=patch

// Ingresses is the part of the client, for one namespace, that the controller calls.
type Ingresses interface {
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*networkingv1.Ingress, error)
}

// Nodes declares the instance-type groups of a plan.
type Nodes interface{ Sync(*binding.Plan) }

// Options are all required.
type Options struct {
	*claimant.Syncer
	Client func(namespace string) Ingresses
	Nodes  Nodes
	Queue  queue.Options
}

// Controller reconciles Ingresses. Add and Backlog ask it to.
type Controller struct {
	*queue.Queue[topology.Key]
	opts Options

	mu     sync.Mutex
	memory map[topology.Key]*memory
}

// memory is what is kept of an Ingress between passes. Only the key's own pass uses it.
type memory struct {
	// leavingSince is when the Ingress was first found deleted or of another class.
	leavingSince time.Time
	// hostnames are those that podgate last wanted in the status.
	hostnames []string
}

// New returns a Controller that watches Ingresses, and the classes and namespaces that decide
// whether they are ours. Changes behind an Ingress come from the pod watcher.
func New(o Options) *Controller {
	c := &Controller{opts: o, memory: map[topology.Key]*memory{}}
	c.Queue = queue.New("ingress", o.Queue, c.reconcile)
	store := o.Resolver.Store
	store.Ingresses.Watch(func(before, after *topology.Ingress) {
		for _, ing := range []*topology.Ingress{before, after} {
			if ing != nil && c.concerns(ing) {
				c.Add(ing.Key())
			}
		}
	})
	store.Classes.Watch(func(before, after *topology.IngressClass) { c.replayClass(topology.Either(before, after).Name) })
	store.Namespaces.Watch(func(before, after *topology.Namespace) {
		for _, ing := range store.Ingresses.In(topology.Either(before, after).Name) {
			c.Backlog(ing.Key())
		}
	})
	return c
}

// Replay queues every Ingress that concerns podgate, behind live changes.
func (c *Controller) Replay() {
	for _, ing := range c.opts.Resolver.Store.Ingresses.All() {
		if c.concerns(ing) {
			c.Backlog(ing.Key())
		}
	}
}

func (c *Controller) replayClass(name string) {
	for _, ing := range c.opts.Resolver.Store.Ingresses.All() {
		if ing.ClassName == name {
			c.Backlog(ing.Key())
		}
	}
}

func (c *Controller) concerns(ing *topology.Ingress) bool {
	return ing.Finalized || c.opts.Resolver.Standing(ing) != binding.Foreign || c.opts.Resolver.Misclassed(ing)
}

// reconcile declares targets before it writes to Kubernetes, so that no removal waits for that.
func (c *Controller) reconcile(ctx context.Context, key topology.Key, live bool) (time.Duration, error) {
	ing := c.opts.Resolver.Store.Ingresses.Get(key.Namespace, key.Name)
	var subject *event.Subject
	if ing != nil && c.opts.Resolver.Standing(ing) != binding.Sibling {
		subject = new(event.Ingress(&ing.Meta))
	}
	result := c.opts.Sync(binding.Source{Kind: binding.KindIngress, Key: key}, subject, live)
	c.opts.Nodes.Sync(&result.Plan)
	again, err := c.update(ctx, key, ing, &result.Plan)
	return queue.Sooner(again, result.Again), err
}

// update makes at most one write. Its effect on the cache brings the pass for the next.
func (c *Controller) update(ctx context.Context, key topology.Key, ing *topology.Ingress, plan *binding.Plan) (time.Duration, error) {
	if ing != nil {
		switch standing := c.opts.Resolver.Standing(ing); {
		case standing == binding.Ours && !ing.Deleting():
			return c.serve(ctx, ing, plan)
		case (ing.Deleting() || standing == binding.Foreign) && c.holdsFinalizer(ing):
			return c.letGo(ctx, ing, plan)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memory, key)
	return 0, nil
}

func (c *Controller) serve(ctx context.Context, ing *topology.Ingress, plan *binding.Plan) (time.Duration, error) {
	c.recall(ing).leavingSince = time.Time{}
	if !ing.Finalized || ing.Annotations[api.AnnotationClaimedClass] != ing.ClassName {
		return queue.AfterPatch(c.claim(ctx, ing))
	}
	return queue.AfterPatch(c.publish(ctx, ing, plan))
}

func (c *Controller) recall(ing *topology.Ingress) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memory[ing.Key()] == nil {
		c.memory[ing.Key()] = &memory{}
	}
	return c.memory[ing.Key()]
}
