package drain

import (
	"time"

	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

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

// countArrival queues each pod that another controller will register unasked. Unlike podgate, that one
// puts no deregistration first.
func (h *Handler) countArrival(before, after *topology.Pod) {
	if before == nil || topology.IsPodSuitableAsIPTarget(before) || !topology.IsPodSuitableAsIPTarget(after) {
		return
	}
	if needsWake := after.Waiting() && len(after.LBCGates) == 0; needsWake {
		return
	}
	for _, svc := range h.Sources.Store.ServicesOf(after) {
		if h.Sources.FrontOf(svc).Observed {
			h.queue.Add(drain.Call{Service: svc.Key(), Register: true}, time.Now())
		}
	}
}

// countWake queues the pods that wait for the leader to wake LBC, which it does at a rate of its own.
func (h *Handler) countWake(before, after *topology.TargetGroupBinding) {
	if before != nil && after != nil && after.Woken.After(before.Woken) {
		h.queue.Add(drain.Call{Service: topology.Key{Namespace: after.Namespace, Name: after.Backend.Service}, Register: true}, time.Now())
	}
}
