// Package drain is the way into a drain: it answers deletes and evictions of pods. It decides from
// the cache, calls the API server only to start a drain, and never calls AWS.
package drain

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
)

// Path is where the API server calls, before podgate has added its secret to it.
const Path = "/drain-pod"

const starting = "podgate is starting, and cannot yet tell whether the pod may go"

// admissionMemory is how long a pod that was let go counts as leaving without the cache showing it.
// The API server may have refused the request after all.
const admissionMemory = 3 * time.Second

// Options are all required, bar the last two.
type Options struct {
	Sources *binding.Registry
	// Synced reports whether the cache has been filled.
	Synced  func() bool
	Cluster drain.Cluster
	Outlook *drain.Outlook
	Metrics *metrics.Metrics
	// Installation is podgate's own namespace.
	Installation string
	drain.Holds
	// Timeout is the longest that a pod is kept.
	Timeout time.Duration
	// WriteRate is how many deregistrations the leader may make in a second.
	WriteRate float64
	// OtherReplicas is how many more replicas to allow for.
	OtherReplicas int
	// Stopping is closed when the process begins to shut down.
	Stopping <-chan struct{}
}

// Handler is the [admission.Handler] for deletes and evictions. It believes what it is told, so its
// caller must make sure that a request is the API server's.
type Handler struct {
	Options
	queue  drain.Queue
	starts startLimit

	mu sync.Mutex
	// admitted has the pods that were let go a moment ago.
	admitted map[types.UID]admitted
	// refused has when Pause first refused each pod.
	refused map[types.UID]time.Time
}

type admitted struct {
	at time.Time
	// services are set until the queue has counted the pod.
	services []topology.Key
}

// New returns a Handler that watches the cache.
func New(o Options) *Handler {
	h := &Handler{Options: o, queue: drain.Queue{Rate: o.WriteRate}, admitted: map[types.UID]admitted{}, refused: map[types.UID]time.Time{}}
	o.Sources.Store.Pods.Watch(h.countDeparture)
	o.Sources.Store.Pods.Watch(h.countArrival)
	return h
}

// countDeparture queues each pod that begins to leave, whichever replica let it go.
func (h *Handler) countDeparture(before, after *topology.Pod) {
	if !topology.IsPodSuitableAsIPTarget(before) || after != nil && after.UID == before.UID && !after.Leaving() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if a, found := h.admitted[before.UID]; found {
		h.admitted[before.UID] = admitted{at: a.at} // A request may have read the cache just before.
	}
	for _, svc := range h.Sources.Store.ServicesOf(before) {
		if h.Sources.FrontOf(svc).Backend {
			h.queue.Add(drain.Call{Service: svc.Key()}, time.Now())
		}
	}
}

// countArrival queues each pod that another controller will register. Unlike podgate, that one puts
// no deregistration first.
func (h *Handler) countArrival(before, after *topology.Pod) {
	if before == nil || topology.IsPodSuitableAsIPTarget(before) || !topology.IsPodSuitableAsIPTarget(after) {
		return
	}
	for _, svc := range h.Sources.Store.ServicesOf(after) {
		if h.Sources.FrontOf(svc).Observed {
			h.queue.Add(drain.Call{Service: svc.Key(), Register: true}, time.Now())
		}
	}
}

// Handle implements [admission.Handler]. A request that it cannot read or act on passes.
func (h *Handler) Handle(ctx context.Context, req admission.Request) admission.Response {
	began := time.Now()
	r, p := h.read(&req)
	if r.By == api.ByOwner && !h.Synced() {
		return tryAgain(starting)
	}
	if p == nil || h.admit(h.gather(r, p)).Action == drain.Pass {
		h.Metrics.DrainPassed(time.Since(began))
		return admission.Allowed("")
	}
	if r.By == api.ByEviction {
		if !h.starts.acquire(ctx, r.key.Namespace) {
			return tryAgain("podgate is starting many drains at once, and has not started this pod's")
		}
		defer h.starts.release(r.key.Namespace)
	}
	return h.putOff(ctx, r, began)
}

func (h *Handler) gather(r *request, p *topology.Pod) *drain.Facts {
	f := drain.Gather(h.Sources, h.Holds, p, r.Request, time.Now())
	f.Late, f.OtherReplicas = h.Outlook.Late(p.Namespace), h.OtherReplicas
	return f
}

// admit decides and counts in one step, so that requests which come at once see each other.
func (h *Handler) admit(f *drain.Facts) drain.Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.admitted, func(_ types.UID, a admitted) bool { return f.Now.Sub(a.at) >= admissionMemory })
	f.Admitted = sets.KeySet(h.admitted)
	// The API server asks twice about some requests, and a pod must not queue behind itself.
	if !f.Admitted.Has(f.Pod.UID) {
		about := sets.New[topology.Key]()
		for _, a := range h.admitted {
			about.Insert(a.services...)
		}
		f.Queue = h.queue.Wait(f.Now, about, f.Front.Observed)
	}
	v := drain.Decide(f)
	if v.Why == drain.Covered {
		a := admitted{at: f.Now}
		for _, b := range f.Backends {
			a.services = append(a.services, b.Service)
		}
		h.admitted[f.Pod.UID] = a
	}
	return v
}
