package companion

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// +kubebuilder:rbac:groups=elbv2.k8s.aws,resources=targetgroupbindings,verbs=patch

// LBC ignores the events of a pod that has none of its gates, and with our gate closed the pod's
// slice does not change either. So nothing would make it register the pod. A change to the
// binding's annotations does.
const (
	// gather lets pods that turn ready together share a wake.
	gather     = 100 * time.Millisecond
	firstRetry = 4 * time.Second
	lastRetry  = time.Minute
	// Wakes across bindings stay under LBC's four writes a second. It serves them in order, so a
	// flood would put its deregistrations behind a queue of registrations.
	wakeRate  = 2
	wakeBurst = 16
)

// alarm is the waking of one binding. Only the key's own reconcile uses it.
type alarm struct {
	// woken has the pods that LBC has been woken for.
	woken []types.UID
	due   time.Time
	// booked is set once due allows for the shared rate.
	booked bool
	retry  time.Duration
}

// unregistered returns the waiting pods that LBC is not known to have registered.
func (r *Reconciler) unregistered(plan *binding.Plan, waiting []*topology.Pod) (pods []types.UID) {
	for i := range plan.Bindings {
		b := &plan.Bindings[i]
		for _, p := range waiting {
			for _, e := range r.Sources.Store.EndpointsOf(p, b.Service, b.Port, b.Group.IPv6) {
				state := r.Targets.Status(b, binding.Target(e)).State
				if !p.HasLBCGate && (state == targetgroup.Unknown || state == targetgroup.Unregistered || state == targetgroup.Draining) {
					pods = append(pods, p.UID)
				}
			}
		}
	}
	return pods
}

func (r *Reconciler) wake(ctx context.Context, key topology.Key, pods []types.UID) (time.Duration, error) {
	a, now := r.alarm(key, len(pods) > 0), time.Now()
	if a == nil {
		return 0, nil
	}
	if newcomer := slices.ContainsFunc(pods, func(uid types.UID) bool { return !slices.Contains(a.woken, uid) }); newcomer && a.retry != 0 || a.due.IsZero() {
		a.due, a.retry = now.Add(gather), 0
	}
	if retrying := a.retry != 0; retrying && !a.booked && !now.Before(a.due) && r.wakes.TokensAt(now) < wakeBurst/2 {
		a.due = now.Add(firstRetry) // LBC is busy, not asleep. First wakes need the rate more.
	}
	if !a.booked && !now.Before(a.due) {
		a.due, a.booked = now.Add(r.wakes.ReserveN(now, 1).DelayFrom(now)), true
	}
	if now.Before(a.due) {
		return a.due.Sub(now), nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, api.AnnotationWake, now.UTC().Format(time.RFC3339Nano))
	bindings := r.client.Resource(topology.BindingResource).Namespace(key.Namespace)
	if _, err := bindings.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: api.Name}); err != nil {
		return 0, err
	}
	a.retry = min(max(2*a.retry, firstRetry), lastRetry)
	a.woken, a.due, a.booked = pods, now.Add(a.retry), false
	return a.retry, nil
}

// alarm returns the binding's alarm while it is needed, and otherwise forgets it.
func (r *Reconciler) alarm(key topology.Key, needed bool) *alarm {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !needed {
		delete(r.alarms, key)
	} else if r.alarms[key] == nil {
		r.alarms[key] = &alarm{}
	}
	return r.alarms[key]
}
