// Package pod watches pods. It maps their changes, through Services and EndpointSlices, to the
// Ingresses and bindings to sync; sets their gates; and times their departures.
//
// Gates are set here, by pod, because one gate may stand for the groups of several Ingresses, or
// for none.
package pod

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/internal/queue"
)

const (
	// confirmAfter is when a pod is looked at again after a write, in case its event is lost.
	confirmAfter = 5 * time.Second
	// longWait is when a routine wait gets an Event: "kubectl describe" shows no condition's reason.
	longWait = time.Minute
)

// Targets knows the health of targets, and paces the release of healthy ones.
type Targets interface {
	gate.Health
	Release(*binding.Binding) bool
}

// Options are all required.
type Options struct {
	Resolver *binding.Resolver
	Targets  Targets
	Client   func(namespace string) gate.Pods
	Events   *event.Recorder
	Metrics  *metrics.Metrics
	Queue    queue.Options
}

// Gates is the one writer of gate conditions. Add asks it to judge a pod.
type Gates struct {
	*queue.Queue[topology.Key]
	opts Options

	mu    sync.Mutex
	waits map[topology.Key]*wait
}

// wait is what is kept of a waiting pod between passes. Only the key's own pass uses it.
type wait struct {
	uid types.UID
	// readyAt is when the pod was found suitable, more exactly than its status says.
	readyAt time.Time
	// pacedAt is when pacing began to hold the gate back.
	pacedAt time.Time
	// writtenOver is the version of the pod that the last write was made for.
	writtenOver string
	// noted is the last routine reason that had an Event.
	noted api.Reason
}

// NewGates returns Gates that do nothing until Run.
func NewGates(o Options) *Gates {
	g := &Gates{opts: o, waits: map[topology.Key]*wait{}}
	g.Queue = queue.New("gate", o.Queue, g.reconcile)
	return g
}

func (g *Gates) reconcile(ctx context.Context, key topology.Key, _ bool) (time.Duration, error) {
	p := g.opts.Resolver.Store.Pods.Get(key.Namespace, key.Name)
	if !p.Waiting() || !g.opts.Resolver.Serves(key.Namespace) {
		g.forget(key)
		return 0, nil
	}
	w := g.recall(p)
	if w.writtenOver == p.ResourceVersion {
		return confirmAfter, nil
	}
	facts := gate.Gather(g.opts.Resolver, g.opts.Targets, p, time.Now())
	changes, again := g.decide(facts, w)
	if len(changes) == 0 {
		return again, nil
	}
	if err := gate.Write(ctx, g.opts.Client(p.Namespace), p, changes); err != nil {
		return queue.AfterPatch(err)
	}
	w.writtenOver = p.ResourceVersion
	g.announce(facts, w, changes)
	return queue.Sooner(again, confirmAfter), nil
}

// decide returns the conditions to write, and when the passing of time next changes one.
func (g *Gates) decide(facts *gate.Facts, w *wait) (changes []gate.Change, again time.Duration) {
	var waitingFor api.Reason
	for _, current := range facts.Pod.Gates {
		if current.Open {
			continue
		}
		v, worthWriting := g.pace(facts, w, gate.Judge(facts, current.Type))
		if !v.Open && waitingFor == "" {
			waitingFor = v.Reason
			if worthWriting {
				again = queue.Sooner(again, g.noteLongWait(facts, w, v))
			}
		}
		if !v.Until.IsZero() {
			again = queue.Sooner(again, v.Until.Sub(facts.Now))
		}
		if worthWriting && differs(current, v) {
			changes = append(changes, gate.Change{Gate: current, Verdict: v})
		}
	}
	g.opts.Metrics.Waiting(facts.Pod.Key(), waitingFor, facts.WaitingSince())
	return changes, again
}

// noteLongWait tells of a routine wait that lasts, and returns when it will have lasted, or zero.
func (g *Gates) noteLongWait(facts *gate.Facts, w *wait, v gate.Verdict) time.Duration {
	if !v.Routine() || v.Reason == api.ReasonContainersNotReady || v.Reason == w.noted {
		return 0
	}
	if left := longWait - facts.Now.Sub(facts.WaitingSince()); left > 0 {
		return left
	}
	w.noted = v.Reason
	g.opts.Events.Note(event.Pod(&facts.Pod.Meta), v.Reason, v.Message)
	return 0
}

// differs leaves out a first condition that would only repeat the kubelet's own.
func differs(current topology.Gate, v gate.Verdict) bool {
	if v.Reason == "" || v.Reason == api.ReasonContainersNotReady && current.Reason == "" {
		return false
	}
	return v.Open || v.Reason != current.Reason || v.Message != current.Message
}

func (g *Gates) announce(facts *gate.Facts, w *wait, changes []gate.Change) {
	subject := event.Pod(&facts.Pod.Meta)
	for _, change := range changes {
		switch {
		case change.Routine():
		case change.Reason == api.ReasonNoLoadBalancer || change.Reason == api.ReasonInstanceTargets:
			g.opts.Events.Note(subject, change.Reason, change.Message)
		default:
			g.opts.Events.Warn(subject, change.Reason, change.Message)
		}
		if change.Open {
			g.opts.Metrics.Opened(change.Reason)
		}
		if aws, known := facts.TimeInAWS(); known && change.Reason == api.ReasonTargetHealthy {
			g.opts.Metrics.TimeToOpen(time.Since(w.readyAt), aws)
		}
	}
}

func (g *Gates) recall(p *topology.Pod) *wait {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.waits[p.Key()]
	if w == nil || w.uid != p.UID {
		w = &wait{uid: p.UID}
		g.waits[p.Key()] = w
	}
	if w.readyAt.Before(p.ReadySince) {
		w.readyAt = refine(p.ReadySince)
	}
	return w
}

// refine returns now in place of a timestamp that was cut to the second just now.
func refine(stamp time.Time) time.Time {
	if now := time.Now(); now.Sub(stamp) < time.Second {
		return now
	}
	return stamp
}

func (g *Gates) forget(key topology.Key) {
	g.opts.Metrics.Waiting(key, "", time.Time{})
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.waits, key)
}
