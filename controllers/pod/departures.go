package pod

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/event"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/internal/topology"
)

const (
	// propagation is how long a load balancer is reported to keep sending after a deregistration.
	propagation = 10 * time.Second
	// departureMemory is how long a pod is remembered after it began to leave.
	departureMemory = 5 * time.Minute
)

// Departures times deregistrations, and warns of one that came too late for the pod's hold.
type Departures struct {
	store   *topology.Store
	events  *event.Recorder
	metrics *metrics.Metrics

	mu      sync.Mutex
	leaving map[string]*departure
	sweptAt time.Time
}

type departure struct {
	at time.Time
	// hold is zero for a pod that has none, or that ended by itself.
	hold   time.Duration
	warned bool
}

// NewDepartures subscribes to the cache.
func NewDepartures(store *topology.Store, events *event.Recorder, m *metrics.Metrics) *Departures {
	d := &Departures{store: store, events: events, metrics: m, leaving: map[string]*departure{}}
	store.Pods.Watch(func(before, after *topology.Pod) {
		if startsLeaving(before, after) && len(before.IPs) > 0 {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.note(before, after)
		}
	})
	return d
}

func (d *Departures) note(before, after *topology.Pod) {
	now := time.Now()
	if now.Sub(d.sweptAt) > departureMemory/5 {
		maps.DeleteFunc(d.leaving, func(_ string, l *departure) bool { return now.Sub(l.at) > departureMemory })
		d.sweptAt = now
	}
	l := &departure{at: now, hold: before.Hold}
	if after != nil && after.UID == before.UID {
		if after.Deleting() {
			l.at = refine(after.Deleted)
		} else {
			l.hold = 0
		}
	}
	d.leaving[before.Owner] = l
}

// Deregistered is told that a leaving pod's target is out of a group.
func (d *Departures) Deregistered(owner, group string) {
	key, uid := topology.ParseOwner(owner)
	if key.Namespace == "" {
		return // A node.
	}
	p := d.store.Pods.Get(key.Namespace, key.Name)
	gone := p == nil || p.UID != uid
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.leaving[owner] == nil && !gone {
		d.note(p, p) // It began to leave before this replica led.
	}
	l := d.leaving[owner]
	var message string
	switch {
	case l == nil:
		l = &departure{at: time.Now(), hold: time.Second}
		d.leaving[owner] = l
		message = "the pod was already gone when podgate deregistered it from target group " + binding.GroupName(group)
	case l.hold == 0 || !gone && !p.Finished && time.Since(l.at)+min(propagation, l.hold/3) <= l.hold:
		d.metrics.Deregistered(time.Since(l.at))
		return
	default:
		d.metrics.Deregistered(time.Since(l.at))
		message = fmt.Sprintf("the pod was deregistered from target group %s %s after its deletion, too late for its hold of %s or its early exit",
			binding.GroupName(group), time.Since(l.at).Round(time.Second), l.hold)
	}
	if !l.warned {
		l.warned = true
		d.metrics.HoldOverrun()
		d.events.Warn(event.Pod(&topology.Meta{Namespace: key.Namespace, Name: key.Name, UID: uid}), api.ReasonHoldOverrun,
			message+", so requests may have failed: look for an outage or throttling, avoid forced deletes, or raise "+api.AnnotationHold)
	}
}
