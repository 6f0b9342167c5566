package pod

import (
	"maps"
	"slices"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Watcher maps changes in the cache to the sources to sync and the gates to judge again. A pod's
// event and its slice's may come in either order, or one may never come, so each is enough alone.
type Watcher struct {
	Resolver *binding.Resolver
	// Sync queues a source, and Judge a pod.
	Sync  func(binding.Source)
	Judge func(topology.Key)
}

// Start subscribes to the cache.
func (w *Watcher) Start() {
	store := w.Resolver.Store
	store.Pods.Watch(w.PodChanged)
	store.Slices.Watch(w.sliceChanged)
	store.Services.Watch(func(before, after *topology.Service) {
		w.syncSourcesOf(topology.Either(before, after).Key())
		w.judgeAll(slices.Concat(store.WaitingIn(before), store.WaitingIn(after)))
	})
	store.Ingresses.Watch(func(before, after *topology.Ingress) {
		w.judgeBehind(before)
		w.judgeBehind(after)
	})
	store.Bindings.Watch(func(before, after *topology.TargetGroupBinding) {
		w.judgeBound(before)
		w.judgeBound(after)
	})
	store.Namespaces.Watch(func(before, after *topology.Namespace) {
		w.judgeAll(store.WaitingPods(topology.Either(before, after).Name))
	})
	store.Classes.Watch(func(_, _ *topology.IngressClass) { w.judgeAll(store.AllWaitingPods()) })
}

// Replay queues every waiting pod. The sources of those that could be registered go ahead of
// start-up work, since a rollout waits for them.
func (w *Watcher) Replay() {
	for _, p := range w.Resolver.Store.AllWaitingPods() {
		w.PodChanged(nil, p)
	}
}

// PodChanged handles one pod event.
func (w *Watcher) PodChanged(before, after *topology.Pod) {
	p := topology.Either(before, after)
	if before.Waiting() || after.Waiting() {
		w.Judge(p.Key())
	}
	if !changesTargets(before, after) {
		return
	}
	services := w.Resolver.Store.ServicesOf(p)
	if before != nil && after != nil && (before.UID != after.UID || !maps.Equal(before.Labels, after.Labels)) {
		services = append(services, w.Resolver.Store.ServicesOf(before)...)
	}
	var sources []binding.Source
	for _, svc := range services {
		for _, source := range w.Resolver.SourcesOf(svc.Key()) {
			if !slices.Contains(sources, source) {
				sources = append(sources, source)
				w.Sync(source)
			}
		}
	}
}

// changesTargets reports whether a pod event can change what is registered or polled.
func changesTargets(before, after *topology.Pod) bool {
	was, is := topology.IsPodSuitableAsIPTarget(before), topology.IsPodSuitableAsIPTarget(after)
	switch {
	case was != is:
		return true
	case is:
		return before.UID != after.UID || before.Waiting() != after.Waiting() || !slices.Equal(before.IPs, after.IPs) || !maps.Equal(before.Labels, after.Labels)
	}
	// An unready pod may still be registered, as one of the last targets of its group.
	return startsLeaving(before, after) && len(before.IPs) > 0
}

func startsLeaving(before, after *topology.Pod) bool {
	return before != nil && !before.Leaving() && (after == nil || after.UID != before.UID || after.Leaving())
}

func (w *Watcher) sliceChanged(before, after *topology.Slice) {
	whole := before == nil || after == nil || before.HandMade || after.HandMade ||
		before.Service != after.Service || !slices.Equal(before.Ports, after.Ports)
	for _, side := range [][2]*topology.Slice{{before, after}, {after, before}} {
		slice, other := side[0], side[1]
		if slice == nil {
			continue
		}
		matters := slice.HandMade
		for _, e := range slice.Endpoints {
			if !whole && other.Has(e) {
				continue
			}
			p := w.Resolver.Store.Pods.Get(slice.Namespace, e.Pod)
			if matters = matters || topology.IsPodSuitableAsIPTarget(p); p.Waiting() {
				w.Judge(p.Key())
			}
		}
		if matters {
			w.syncSourcesOf(topology.Key{Namespace: slice.Namespace, Name: slice.Service})
		}
	}
}

// PlanChanged handles news of a source from outside the cache, such as that its group was found.
func (w *Watcher) PlanChanged(source binding.Source) {
	w.Sync(source)
	if source.Kind == binding.KindCompanion {
		w.judgeBound(w.Resolver.Store.Bindings.Get(source.Namespace, source.Name))
		return
	}
	w.judgeBehind(w.Resolver.Store.Ingresses.Get(source.Namespace, source.Name))
	for _, service := range w.Resolver.Lingering(source.Key) {
		w.JudgePodsOf(topology.Key{Namespace: source.Namespace, Name: service})
	}
}

func (w *Watcher) syncSourcesOf(service topology.Key) {
	for _, source := range w.Resolver.SourcesOf(service) {
		w.Sync(source)
	}
}

func (w *Watcher) judgeBehind(ing *topology.Ingress) {
	if ing == nil {
		return
	}
	for _, backend := range ing.Backends {
		w.JudgePodsOf(topology.Key{Namespace: ing.Namespace, Name: backend.Service})
	}
}

func (w *Watcher) judgeBound(tgb *topology.TargetGroupBinding) {
	if tgb != nil {
		w.JudgePodsOf(topology.Key{Namespace: tgb.Namespace, Name: tgb.Backend.Service})
	}
}

// JudgePodsOf queues the waiting pods of a Service.
func (w *Watcher) JudgePodsOf(service topology.Key) {
	store := w.Resolver.Store
	w.judgeAll(store.WaitingIn(store.Services.Get(service.Namespace, service.Name)))
}

func (w *Watcher) judgeAll(pods []*topology.Pod) {
	for _, p := range pods {
		w.Judge(p.Key())
	}
}
