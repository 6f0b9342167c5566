package model

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/source"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

// endpointLag is how long the API server still calls a replica that has died.
const endpointLag = 2 * time.Second

// serveWebhooks gives a process the real handler of deletes and evictions, on its own cache.
func (p *process) serveWebhooks() {
	o := p.w.options()
	p.handler = drainhook.New(drainhook.Options{
		Sources: source.NewRegistry(&binding.Scope{Store: p.store, Policy: o.Policy}, nil, nil), Synced: func() bool { return true },
		Cluster: drainClient{p}, Outlook: &p.outlook, Metrics: sharedMetrics(),
		Holds: o.Holds, Timeout: o.DrainTimeout, WriteRate: o.Rates.Write, OtherReplicas: 1,
	})
}

// startFollower starts a replica that only answers webhooks.
func (w *world) startFollower(age time.Duration) {
	w.note("a follower starts")
	w.followers = append(w.followers, w.newProcess(age))
}

// replicas returns the leader and the followers, dead or alive.
func (w *world) replicas() []*process {
	if w.process == nil {
		return nil
	}
	return append([]*process{w.process}, w.followers...)
}

// callWebhook lets go of the lock while some replica answers.
func (w *world) callWebhook(r *request, review admission.Request, timeout time.Duration, pause bool) (_ admission.Response, answered bool) {
	w.sleep(w.upTo(2 * time.Millisecond))
	listed := slices.DeleteFunc(w.replicas(), func(p *process) bool { return p.dead && time.Since(p.diedAt) > endpointLag })
	var p *process
	if len(listed) > 0 {
		p = listed[w.dice.IntN(len(listed))]
	}
	if p == nil || p.dead {
		r.failedOpen = true
		return admission.Response{}, false
	}
	if leader := w.process; p != leader && !leader.dead && w.dice.IntN(4) > 0 {
		p.outlook.Hear(leader.outlook.Publish()) // It has read the Lease since the last change.
	}
	ctx, cancel := context.WithTimeout(context.WithValue(p.ctx, requestKey{}, r), timeout)
	defer cancel()
	handle := p.handler.Handle
	if pause {
		handle = p.handler.Pause
	}
	began := time.Now()
	w.mu.Unlock()
	response := handle(ctx, review)
	w.mu.Lock()
	answered = ctx.Err() == nil
	if r.failedOpen = r.failedOpen || !answered; answered {
		w.checkAnswer(r, &response, time.Since(began))
	}
	return response, answered
}
