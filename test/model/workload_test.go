package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/podgate/podgate/internal/kube/topology"
)

type workloadKind string

const (
	rollingDeployment  workloadKind = "rolling Deployment"
	recreateDeployment workloadKind = "Recreate Deployment"
	statefulSet        workloadKind = "StatefulSet"
	// barePods are made again by their owner whenever one has gone.
	barePods workloadKind = "bare pods"
)

// workload stands in for Kubernetes' controllers of one workload. They see the truth, a moment late.
type workload struct {
	appSpec
	object
	*tenant
	template *template
	// sets ends with the newest.
	sets []*podSet
	budget
	woken, stopped bool
	// rough is set once something has happened that may cost the Service its last healthy pod.
	rough bool
}

type template struct {
	revision int
	hook     hook
	sick     bool
}

// podSet is a ReplicaSet or a StatefulSet.
type podSet struct {
	ref      metav1.OwnerReference
	template *template
	replicas int
	// deleting counts its requests that are on their way, or that it waits to repeat.
	deleting, failures int
}

func (a *workload) isDeployment() bool {
	return a.Kind == rollingDeployment || a.Kind == recreateDeployment
}

func ownerRef(kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(kind + "-" + name), Controller: new(true)}
}

func (w *world) rollOutApp(h hook, sick bool) {
	a := w.app
	a.template, a.rough = &template{revision: w.nextVersion(), hook: h, sick: sick}, a.rough || sick
	w.note("the workload rolls out %+v", *a.template)
	switch {
	case a.isDeployment():
		a.sets = append(a.sets, &podSet{ref: ownerRef("ReplicaSet", "web-"+strconv.Itoa(a.template.revision)), template: a.template})
	case a.Kind == statefulSet && a.sets == nil:
		a.sets = []*podSet{{ref: ownerRef("StatefulSet", "web")}}
	}
	w.publishDeployment()
	w.wakeWorkload()
}

func (w *world) scaleApp(replicas int) {
	w.note("the workload is scaled to %d", replicas)
	w.app.Replicas, w.app.rough = replicas, w.app.rough || replicas == 0
	w.publishDeployment()
	w.wakeWorkload()
}

func (a *workload) deployment() *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{Replicas: new(int32(a.Replicas))}}
	if d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType; a.Kind == rollingDeployment {
		rolling := &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(a.Surge)), MaxUnavailable: new(intstr.FromInt(a.Unavailable))}
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: rolling}
	}
	return d
}

func (w *world) publishDeployment() {
	a := w.app
	w.stamp(&a.object)
	trimmed, exists := topology.TrimDeployment(a.deployment()), a.isDeployment()
	w.publish(deploymentKind, a.Key, func(store *topology.Store) {
		if exists {
			store.Deployments.Put(trimmed)
		}
	})
}

func (w *world) wakeWorkload() {
	a := w.app
	if a.woken || a.stopped {
		return
	}
	a.woken = true
	w.after(w.upTo(50*time.Millisecond), func() {
		if a.woken = false; a.stopped {
			return
		}
		if !a.isDeployment() {
			w.syncOrdinals()
			return
		}
		w.scaleSets()
		for _, set := range a.sets {
			w.syncReplicaSet(set)
		}
	})
}

func (w *world) active(set *podSet) []*pod {
	return w.appPods(func(p *pod) bool { return p.set == set && !p.terminating() })
}

// scaleSets is the Deployment controller.
func (w *world) scaleSets() {
	a := w.app
	old, newest := a.sets[:len(a.sets)-1], a.sets[len(a.sets)-1]
	wanted, available := 0, map[*podSet]int{}
	for _, set := range a.sets {
		wanted += set.replicas
		available[set] = min(set.replicas, len(slices.DeleteFunc(w.active(set), func(p *pod) bool { return !p.isReady() })))
	}
	if a.Kind == recreateDeployment {
		for _, set := range old {
			set.replicas = 0
		}
		if len(w.appPods(func(p *pod) bool { return p.set != nil && p.set != newest })) == 0 {
			newest.replicas = a.Replicas
		}
		return
	}
	spare := available[newest] - max(0, a.Replicas-a.Unavailable)
	for _, set := range old {
		spare += set.replicas
	}
	for _, unreadyOnly := range []bool{true, false} {
		for _, set := range old {
			n := max(0, min(spare, set.replicas))
			if unreadyOnly {
				n = min(n, set.replicas-available[set])
			}
			set.replicas, spare, wanted = set.replicas-n, spare-n, wanted-n
		}
	}
	newest.replicas = min(a.Replicas, newest.replicas+max(0, a.Replicas+a.Surge-wanted))
}

func (w *world) syncReplicaSet(set *podSet) {
	if set.deleting > 0 {
		return
	}
	pods := w.active(set)
	for range set.replicas - len(pods) {
		w.createAppPod(set, set.template, fmt.Sprintf("%s-%d", set.ref.Name, len(w.app.pods)))
	}
	rank := func(p *pod) int {
		cost, _ := strconv.Atoi(p.annotations[corev1.PodDeletionCost])
		if !p.isReady() {
			return -1 << 40
		}
		return cost
	}
	w.dice.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	slices.SortStableFunc(pods, func(a, b *pod) int { return cmp.Compare(rank(a), rank(b)) })
	for _, p := range pods[:max(0, len(pods)-set.replicas)] {
		w.deleteFrom(set, p, replicaSetController)
	}
}

// syncOrdinals is the StatefulSet controller, and the owner of bare pods, who deletes none.
func (w *world) syncOrdinals() {
	a := w.app
	var set *podSet
	if a.Kind == statefulSet {
		set = a.sets[0]
	}
	var next *pod
	for i := range mostReplicas {
		switch p := w.pod(topology.Key{Namespace: appNamespace, Name: "web-" + strconv.Itoa(i)}); {
		case p == nil && i < a.Replicas:
			w.createAppPod(set, a.template, "web-"+strconv.Itoa(i))
		case p != nil && (i >= a.Replicas || p.template != a.template):
			next = p
		}
	}
	settled := len(w.appPods(func(p *pod) bool { return p.terminating() || !p.isReady() && p != next })) == 0
	if set != nil && set.deleting == 0 && next != nil && settled {
		w.deleteFrom(set, next, statefulSetController)
	}
}

// deleteFrom takes "not found" for success, and backs off after any other refusal.
func (w *world) deleteFrom(set *podSet, p *pod, controller string) {
	set.deleting++
	w.send(&request{key: p.Key, user: controller}, func(code int32) {
		var pause time.Duration
		if set.failures++; code == http.StatusOK || code == http.StatusNotFound {
			set.failures = 0
		} else {
			pause = min(100*time.Millisecond<<min(2*set.failures, 8), 20*time.Second)
		}
		w.after(pause, func() {
			set.deleting--
			w.wakeWorkload()
		})
	})
}
