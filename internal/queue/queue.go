// Package queue runs a controller-runtime controller on keys that plain function calls supply.
package queue

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 2 * time.Second
	// passTimeout keeps a hung API call from holding a key for long.
	passTimeout = 5 * time.Second
)

// Func reconciles one key. Live is set if Add asked for it, and not only Backlog or a timer. It
// returns how soon to be called again, or zero for not until asked.
type Func[K comparable] func(ctx context.Context, key K, live bool) (again time.Duration, err error)

// Options configures a Queue.
type Options struct {
	Workers int
	// MinInterval is the least time between two passes that Add asks for on one key. The first
	// after a quiet spell does not wait.
	MinInterval time.Duration
	Logger      logr.Logger
}

// Queue holds each key once, however often it is added. It must be Run, or it leaks goroutines.
type Queue[K comparable] struct {
	name      string
	opts      Options
	reconcile Func[K]
	items     priorityqueue.PriorityQueue[K]

	mu      sync.Mutex
	live    map[K]bool
	started map[K]time.Time
	sweptAt time.Time
}

// New returns a Queue that takes keys at once and works on them from Run on.
func New[K comparable](name string, o Options, reconcile Func[K]) *Queue[K] {
	items := priorityqueue.New(name, func(q *priorityqueue.Opts[K]) {
		q.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry)
	})
	return &Queue[K]{name: name, opts: o, reconcile: reconcile, items: items, live: map[K]bool{}, started: map[K]time.Time{}}
}

// Add asks for a pass because of a change that happens now. It cuts a retry's wait short.
func (q *Queue[K]) Add(key K) {
	q.mu.Lock()
	q.live[key] = true
	wait := max(0, q.opts.MinInterval-time.Since(q.started[key]))
	q.mu.Unlock()
	q.items.AddWithOpts(priorityqueue.AddOpts{After: wait, Priority: new(0)}, key)
}

// Backlog asks for a pass that every live one overtakes.
func (q *Queue[K]) Backlog(key K) {
	q.items.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, key)
}

// Run works until ctx ends.
func (q *Queue[K]) Run(ctx context.Context) error {
	c, err := controller.NewTypedUnmanaged(q.name, controller.TypedOptions[K]{
		Reconciler:              reconcile.TypedFunc[K](q.pass),
		MaxConcurrentReconciles: q.opts.Workers,
		SkipNameValidation:      new(true),
		NewQueue:                func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] { return q.items },
		LogConstructor:          q.logger,
	})
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

func (q *Queue[K]) logger(key *K) logr.Logger {
	if key == nil {
		return q.opts.Logger.WithName(q.name).V(1)
	}
	return q.opts.Logger.WithName(q.name).WithValues("object", *key)
}

func (q *Queue[K]) pass(ctx context.Context, key K) (reconcile.Result, error) {
	bounded, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	again, err := q.reconcile(bounded, key, q.begin(key))
	if err != nil && ctx.Err() == nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func (q *Queue[K]) begin(key K) (live bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if now.Sub(q.sweptAt) > time.Minute {
		for other, at := range q.started {
			if now.Sub(at) > q.opts.MinInterval {
				delete(q.started, other)
			}
		}
		q.sweptAt = now
	}
	live, q.started[key] = q.live[key], now
	delete(q.live, key)
	return live
}

// Sooner returns the shorter of two waits, of which zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
