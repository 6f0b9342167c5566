package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
)

// life is one pod's story. The API's timestamps are whole seconds, so the pod's times are those at
// which a watch showed each change. A time is zero until it has come.
type life struct {
	name, address            string
	gated                    bool
	created, opened, deleted time.Time
	// stay is the simulator's record of the pod's target.
	stay elbsim.Registration
}

// timeline follows the pods of a namespace.
type timeline struct {
	mu    sync.Mutex
	lives map[types.UID]*life
}

// watchPods follows them until ctx ends.
func (a *arena) watchPods(ctx context.Context) (*timeline, error) {
	t := &timeline{lives: map[types.UID]*life{}}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(a.Clientset.CoreV1().RESTClient(), "pods", a.namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: t.see, UpdateFunc: func(_, pod any) { t.see(pod) }},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return t, ctx.Err()
}

func (t *timeline) see(object any) {
	if pod, ok := object.(*corev1.Pod); ok {
		t.record(pod, time.Now())
	}
}

func (t *timeline) record(pod *corev1.Pod, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lives[pod.UID]
	if l == nil {
		l = &life{name: pod.Name, gated: len(pod.Spec.ReadinessGates) > 0, created: now}
		t.lives[pod.UID] = l
	}
	if pod.Status.PodIP != "" {
		l.address = lab.Address(pod)
	}
	closed := func(g corev1.PodReadinessGate) bool { return !lab.IsTrue(pod, g.ConditionType) }
	if l.gated && l.opened.IsZero() && !slices.ContainsFunc(pod.Spec.ReadinessGates, closed) {
		l.opened = now
	}
	if l.deleted.IsZero() && pod.DeletionTimestamp != nil {
		l.deleted = now
	}
}

// with returns the lives so far, oldest first, each with its target's first stay. No address is
// used twice.
func (t *timeline) with(stays []elbsim.Registration) []life {
	byAddress := map[string]elbsim.Registration{}
	for _, stay := range slices.Backward(stays) {
		byAddress[stay.Address] = stay
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var lives []life
	for _, l := range t.lives {
		l.stay = byAddress[l.address]
		lives = append(lives, *l)
	}
	slices.SortFunc(lives, func(a, b life) int { return a.created.Compare(b.created) })
	return lives
}

// openedEarly is true of a gate that did not wait for its target.
func (l life) openedEarly() bool {
	return !l.opened.IsZero() && (l.stay.HealthyAt.IsZero() || l.opened.Before(l.stay.HealthyAt))
}

func describe(lives []life) string {
	var out strings.Builder
	fmt.Fprintln(&out, "pod address created registered healthy opened deleted deregistered")
	for _, l := range lives {
		fmt.Fprint(&out, l.name, " ", l.address)
		for _, at := range []time.Time{l.created, l.stay.RegisteredAt, l.stay.HealthyAt, l.opened, l.deleted, l.stay.DeregisteredAt} {
			text := "-"
			if !at.IsZero() {
				text = at.Format(clockFormat)
			}
			fmt.Fprint(&out, " ", text)
		}
		fmt.Fprintln(&out)
	}
	return out.String()
}
