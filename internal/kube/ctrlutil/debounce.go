package ctrlutil

import (
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/podgate/podgate/internal/kube/topology"
)

// Debouncer makes a burst of live changes to one key share a reconcile. The first change after a
// quiet spell does not wait.
type Debouncer struct {
	Interval time.Duration
	// Workers is as for [Options].
	Workers int

	mu      sync.Mutex
	live    sync.Map
	started map[topology.Key]time.Time
	sweptAt time.Time
}

// NewQueue is the controller option of that name.
func (d *Debouncer) NewQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	d.started = map[topology.Key]time.Time{}
	return debounced{newFairQueue(name, limiter, d.Workers), d}
}

// Begin notes the start of a reconcile, and reports whether a live change asked for it.
func (d *Debouncer) Begin(key topology.Key) (live bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.Sub(d.sweptAt) > time.Minute {
		maps.DeleteFunc(d.started, func(_ topology.Key, at time.Time) bool { return now.Sub(at) > d.Interval })
		d.sweptAt = now
	}
	d.started[key] = now
	_, live = d.live.LoadAndDelete(key)
	return live
}

type debounced struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	*Debouncer
}

func (q debounced) Add(r reconcile.Request) {
	q.live.Store(r.NamespacedName, true)
	q.mu.Lock()
	wait := max(0, q.Interval-time.Since(q.started[r.NamespacedName]))
	q.mu.Unlock()
	q.AddWithOpts(priorityqueue.AddOpts{After: wait, Priority: new(0)}, r)
}
