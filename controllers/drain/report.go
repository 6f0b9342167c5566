package drain

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// tracked is what spares a drain calls and repeated Events. Losing it only makes the drain longer. Only the pod's
// own pass uses it, except for out.
type tracked struct {
	meta topology.Meta
	// seen is the drain as of the last pass.
	seen                                   api.Drain
	counted, ended                         bool
	queuedAt, successorLeftAt, confirmedAt time.Time
	// These are by the ARN of a group.
	readAt                  map[string]time.Time
	replacedIn, peerIn, out map[string]bool
	absences                map[string]int
	awaited                 map[string]sets.Set[types.UID]
}

type memory struct {
	mu     sync.Mutex
	drains map[topology.Key]*tracked
}

func (m *memory) get(key topology.Key) *tracked {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.drains[key]
}

func (m *memory) set(key topology.Key, t *tracked) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.drains, key); t != nil {
		m.drains[key] = t
	}
}

func (m *memory) noteOut(key topology.Key, uid types.UID, group string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.drains[key]; t != nil && t.meta.UID == uid {
		t.out[group] = true
	}
}

func (m *memory) isOut(t *tracked, group string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return t.out[group]
}

func (r *Reconciler) noteDeregistration(e targetgroup.Event) {
	if e.Kind == targetgroup.Deregistered {
		key, uid := topology.ParseOwner(e.Owner)
		r.memory.noteOut(key, uid, e.ARN)
	}
}

// report tells of a drain's start and end, and returns nil if there is nothing more to do for the pod.
func (r *Reconciler) report(key topology.Key, pod *topology.Pod) *tracked {
	t := r.memory.get(key)
	if t != nil && pod != nil && pod.UID == t.meta.UID && pod.Drain != nil {
		t.seen = *pod.Drain
	}
	if t != nil && (!pod.Draining() || pod.UID != t.meta.UID) {
		r.reportEnd(t)
		t = nil
	}
	if t == nil && pod.Draining() && r.Sources.Serves(key.Namespace) && drain.BelongsTo(pod, r.Installation, time.Now()) {
		t = &tracked{
			meta: pod.Meta, seen: *pod.Drain,
			readAt: map[string]time.Time{}, replacedIn: map[string]bool{}, peerIn: map[string]bool{}, out: map[string]bool{}, absences: map[string]int{},
			awaited: map[string]sets.Set[types.UID]{},
		}
		r.reportStart(t)
	}
	r.memory.set(key, t)
	if t == nil {
		r.Metrics.Draining(key, nil)
		return nil
	}
	if r.Metrics.Draining(key, pod.Drain); t.seen.Phase == api.DrainDone {
		r.reportEnd(t)
	}
	return t
}

func (r *Reconciler) reportStart(t *tracked) {
	if d := &t.seen; d.Phase == api.DrainWaiting {
		r.Metrics.DrainStarted(d.Cause)
		request := "delete"
		if d.By == api.ByEviction {
			request = "eviction"
		}
		r.Events.Note(event.Pod(&t.meta), *problem.New(api.ReasonDrainStarted,
			"the %s by %s is put off until the pod is out of its target groups, because %s", request, api.Quote(d.User), drain.Because(d)))
	}
}

func (r *Reconciler) reportEnd(t *tracked) {
	if t.ended {
		return
	}
	d := t.seen
	if t.ended = true; d.Phase != api.DrainDone {
		d = drain.EndEarly(d, time.Now()) // Somebody else deleted the pod.
	}
	r.Metrics.DrainEnded(d.Outcome, time.Since(d.Asked))
	if result := drain.Result(&d); result.Reason == api.ReasonDrained {
		r.Events.Note(event.Pod(&t.meta), *result)
	} else {
		r.Events.Warn(event.Pod(&t.meta), *result)
	}
}
