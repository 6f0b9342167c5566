// Package drain carries out the drains that the webhook starts: it waits for a successor, has the pod
// deregistered, sees that confirmed, waits out the load balancer's lag, and deletes the pod.
//
// Each step is recorded on the pod, so a new leader goes on where the last one stopped.
package drain

import (
	"context"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/ctrlutil"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	// workers are many, because a pass may wait its turn for a read of AWS.
	workers = 32
	// lookAgain is how often a drain looks at what sends no event.
	lookAgain = time.Second
)

// Options are all required.
type Options struct {
	Sources *binding.Registry
	Targets *account.Targets
	// Fresh reports whether the cache has all that happened before the election.
	Fresh   func() bool
	Cluster drain.Cluster
	Outlook *drain.Outlook
	Events  *event.Recorder
	Metrics *metrics.Metrics
	// Installation is podgate's own namespace.
	Installation string
	// Timeout also bounds the drains that were started under a longer one.
	Timeout time.Duration
	// Hold is the default one, by which a deregistration counts as late.
	Hold time.Duration
}

// Reconciler deletes only pods that have a drain.
type Reconciler struct {
	Options
	memory memory
}

// New returns a Reconciler.
func New(o Options) *Reconciler {
	o.Cluster = &sharedPolicies{Cluster: o.Cluster}
	r := &Reconciler{Options: o, memory: memory{drains: map[topology.Key]*tracked{}}}
	o.Targets.Events.Watch(r.noteDeregistration)
	o.Outlook.Lead(r.lateNamespaces)
	return r
}

// SetupWithManager says what wakes the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	store := r.Sources.Store
	hasDrain := func(before, after *topology.Pod) bool { return before.Draining() || after.Draining() }
	turnsHealthy := func(before, after *topology.Pod) bool { return drain.SeenHealthy(after) && !drain.SeenHealthy(before) }
	return builder.ControllerManagedBy(mgr).Named("drain").WithOptions(ctrlutil.Options(workers)).WatchesRawSource(ctrlutil.Wakes{
		Live: []ctrlutil.Watch{
			ctrlutil.Changes(store.Pods, hasDrain, ctrlutil.Own[*topology.Pod]),
			ctrlutil.Changes(store.Pods, turnsHealthy, func(p *topology.Pod) []topology.Key { return topology.Keys(store.DrainingPods(p.Namespace)...) }),
			ctrlutil.News(&r.Targets.Events, r.drainingOwner),
			ctrlutil.AtStart(func() []topology.Key { return topology.Keys(store.AllDrainingPods()...) }),
		},
	}).Complete(r)
}

// pass is one Reconcile of one pod.
type pass struct {
	*Reconciler
	*tracked
	// pod is as the cache has it, and next is its drain as the steps leave it.
	pod  *topology.Pod
	next api.Drain
	// bindings are those that send to the pod's own address, or did before its drain.
	bindings []binding.Binding
}

// A step returns how soon to look again if the drain cannot go past it yet, and otherwise zero.
type step func(context.Context) (wait time.Duration, err error)

// Reconcile takes one drain as far as it can go.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pod := r.Sources.Store.Pods.Get(req.Namespace, req.Name)
	t := r.report(req.NamespacedName, pod)
	if t == nil {
		return reconcile.Result{}, nil
	}
	p := r.newPass(pod, t)
	for _, step := range []step{
		p.endIfOverdue,
		p.awaitFreshCache,
		p.endIfNoTarget,
		p.countAgainstBudgets,
		p.awaitHandover,
		p.awaitSuccessor,
		p.awaitTurn,
		p.deregister,
		p.confirmDeregistration,
		p.hold,
		p.delete,
	} {
		wait, err := step(ctx)
		if err == nil && !reflect.DeepEqual(&p.next, pod.Drain) {
			// The next step begins from the pod as it is stored, so none acts on a state that a crash would lose.
			wait, err = lookAgain, drain.Write(ctx, r.Cluster, pod, &p.next)
		}
		if err != nil || wait > 0 {
			return ctrlutil.Result(err, wait, max(0, time.Until(p.deadline())))
		}
	}
	return reconcile.Result{}, nil
}

func (r *Reconciler) newPass(pod *topology.Pod, t *tracked) *pass {
	p := &pass{Reconciler: r, tracked: t, pod: pod, next: *pod.Drain}
	for _, b := range r.Sources.BindingsOf(r.Sources.Store.ServicesOf(drain.Before(pod))) {
		if !b.Instance {
			p.bindings = append(p.bindings, b)
		}
	}
	return p
}

func (r *Reconciler) drainingOwner(e targetgroup.Event) []topology.Key {
	key, _ := topology.ParseOwner(e.Owner)
	if e.Kind != targetgroup.Deregistered || !r.Sources.Store.Pods.Get(key.Namespace, key.Name).Draining() {
		return nil
	}
	return []topology.Key{key}
}
