package resume

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podgate/podgate/internal/kube/topology"
)

const (
	// checkInterval is how often the signs of an outage's end are looked at. That takes no call.
	checkInterval = time.Second
	// longestGap is the pause webhook's timeout. A process that did not run for longer may have paused a rollout.
	longestGap = 4 * time.Second
)

// afterOutages begins a round in every namespace on each of these signs that podgate is back:
//   - The process has started.
//   - It runs again after it was frozen or starved.
//   - A paused Deployment has moved, so the API server can reach podgate again.
func (r *Reconciler) afterOutages(ctx context.Context, enqueue func(...topology.Key)) {
	var moved atomic.Bool
	r.scope.Store.Deployments.Watch(func(before, after *topology.Deployment) {
		if r.isPaused(before) && !r.isPaused(after) {
			moved.Store(true)
		}
	})
	go func() {
		if r.awaitSynced(ctx) != nil {
			return
		}
		var lastCheck time.Time
		wait.UntilWithContext(ctx, func(context.Context) {
			wasAway := time.Since(lastCheck) > longestGap
			lastCheck = time.Now()
			if moved.Swap(false) || wasAway {
				enqueue(r.beginEverywhere()...)
			}
		}, checkInterval)
	}()
}

func (r *Reconciler) isPaused(d *topology.Deployment) bool {
	return d != nil && d.Paused && r.scope.Serves(d.Namespace)
}

// hasPaused is the sign of an outage in which podgate runs, and the API server cannot reach it.
func (r *Reconciler) hasPaused(before, after *topology.Deployment) bool {
	return !r.isPaused(before) && r.isPaused(after)
}

// probes reports whether a namespace's round goes on past its time. One does so for as long as it has a
// paused Deployment, since only a wake can show that such an outage has ended.
func (r *Reconciler) probes(namespace string) bool {
	paused := r.scope.Store.Deployments.Any(namespace, func(d *topology.Deployment) bool { return d.Paused })
	r.mu.Lock()
	defer r.mu.Unlock()
	if paused && r.probing == "" {
		r.probing = namespace
	}
	return paused && r.probing == namespace
}
