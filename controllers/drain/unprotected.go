package drain

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/ctrlutil"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/internal/problem"
)

// Unprotected warns, before they are asked to leave, of pods that would need a drain and could not
// get one. Only a pod with too short a sleep, whose targets another controller registers, costs API calls.
type Unprotected struct {
	Sources *binding.Registry
	Cluster drain.Cluster
	Events  *event.Recorder
	Metrics *metrics.Metrics
	drain.Holds
	SyncPeriod time.Duration
}

// SetupWithManager says what wakes the controller.
func (u *Unprotected) SetupWithManager(mgr manager.Manager) error {
	store := u.Sources.Store
	u.Cluster = &sharedPolicies{Cluster: u.Cluster}
	mayNeedDrain := func(p *topology.Pod) bool {
		return p != nil && p.Ready && !p.Leaving() && p.Drain == nil && u.sleepFallsShort(p)
	}
	among := func(pods []*topology.Pod) (keys []topology.Key) {
		for _, p := range pods {
			if mayNeedDrain(p) {
				keys = append(keys, p.Key())
			}
		}
		return keys
	}
	changed := func(before, after *topology.Pod) bool { return mayNeedDrain(before) != mayNeedDrain(after) }
	// A pod whose binding or Service has gone may have been reported, so the whole namespace is looked at.
	inNamespace := func(name string) []topology.Key { return among(store.Pods.In(name)) }
	return builder.ControllerManagedBy(mgr).Named("unprotected").WithOptions(ctrlutil.Options(1)).WatchesRawSource(ctrlutil.Wakes{
		Background: []ctrlutil.Watch{
			ctrlutil.Changes(store.Pods, changed, ctrlutil.Own[*topology.Pod]),
			ctrlutil.Changes(store.Namespaces, nil, func(ns *topology.Namespace) []topology.Key { return inNamespace(ns.Name) }),
			ctrlutil.Changes(store.Services, nil, func(svc *topology.Service) []topology.Key { return among(store.PodsBehind(svc)) }),
			ctrlutil.News(u.Sources, func(service topology.Key) []topology.Key {
				if svc := store.Services.Get(service.Namespace, service.Name); svc != nil {
					return among(store.PodsBehind(svc))
				}
				return inNamespace(service.Namespace)
			}),
			ctrlutil.Resync(u.SyncPeriod, func() []topology.Key { return among(store.Pods.All()) }),
		},
	}).Complete(u)
}

func (u *Unprotected) sleepFallsShort(p *topology.Pod) bool {
	return p.Sleep < u.For(u.Sources.Settings(p), binding.Front{}) || p.Sleep < u.NetworkHold && u.Sources.Front(p.Namespace, p.Labels).Network
}

// Reconcile looks at one pod.
func (u *Unprotected) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := u.Sources.Store.Pods.Get(req.Namespace, req.Name)
	stranded, err := u.isStranded(ctx, p)
	if err != nil {
		return ctrlutil.Result(err)
	}
	var pods []*topology.Pod
	if stranded {
		pods = append(pods, p)
		u.Events.Warn(event.Pod(&p.Meta), *problem.Wrap(api.ReasonUnprotectedPods, &drain.NoSafeLabel, "the pod is unprotected, so replacing it may drop requests"))
	}
	u.Metrics.Standing(binding.Object{Kind: "pod", Key: req.NamespacedName}, pods, nil)
	return reconcile.Result{}, nil
}

func (u *Unprotected) isStranded(ctx context.Context, p *topology.Pod) (bool, error) {
	if p == nil || !p.Ready || p.Leaving() || p.Drain != nil {
		return false, nil
	}
	f := drain.Gather(u.Sources, u.Holds, p, drain.Request{By: api.ByOwner}, time.Now())
	if !f.Enabled || !f.Front.Observed || p.Sleep >= f.Hold {
		return false, nil
	}
	pod, err := u.Cluster.Pod(ctx, p.Key())
	if err == nil {
		err = f.Confirm(ctx, u.Cluster, pod)
	}
	if err != nil {
		return false, err
	}
	possible, err := drain.CanLeaveServices(ctx, u.Cluster, u.Sources.Store, f, pod)
	return !possible, err
}
