// Package companion follows the TargetGroupBindings of AWS Load Balancer Controller (LBC). LBC
// registers the targets; podgate declares them only to learn their health.
package companion

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/dynamic"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/claimant"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/queue"
)

// Options are all required.
type Options struct {
	*claimant.Syncer
	Client dynamic.Interface
	Queue  queue.Options
}

// Controller reconciles TargetGroupBindings. Add and Backlog ask it to.
type Controller struct {
	*queue.Queue[topology.Key]
	opts  Options
	wakes *rate.Limiter

	mu     sync.Mutex
	alarms map[topology.Key]*alarm
}

// New returns a Controller that watches bindings. Changes behind one come from the pod watcher.
func New(o Options) *Controller {
	c := &Controller{opts: o, wakes: rate.NewLimiter(wakeRate, wakeBurst), alarms: map[topology.Key]*alarm{}}
	c.Queue = queue.New("companion", o.Queue, c.reconcile)
	store := o.Resolver.Store
	store.Bindings.Watch(func(before, after *topology.TargetGroupBinding) { c.Add(topology.Either(before, after).Key()) })
	store.Namespaces.Watch(func(before, after *topology.Namespace) {
		for _, tgb := range store.Bindings.In(topology.Either(before, after).Name) {
			c.Backlog(tgb.Key())
		}
	})
	return c
}

// Replay queues every binding, behind live changes.
func (c *Controller) Replay() {
	for _, tgb := range c.opts.Resolver.Store.Bindings.All() {
		c.Backlog(tgb.Key())
	}
}

func (c *Controller) reconcile(ctx context.Context, key topology.Key, live bool) (time.Duration, error) {
	var subject *event.Subject
	if tgb := c.opts.Resolver.Store.Bindings.Get(key.Namespace, key.Name); tgb != nil {
		subject = new(event.Binding(&tgb.Meta))
	}
	result := c.opts.Sync(binding.Source{Kind: binding.KindCompanion, Key: key}, subject, live)
	again, err := c.wake(ctx, key, c.unregistered(&result))
	return queue.Sooner(again, result.Again), err
}
