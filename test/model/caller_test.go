package model

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/kube/topology"
)

// These ask pods to leave.
const (
	serviceAccounts       = "system:serviceaccount:"
	replicaSetController  = serviceAccounts + "kube-system:replicaset-controller"
	statefulSetController = serviceAccounts + "kube-system:statefulset-controller"
	daemonSetController   = serviceAccounts + "kube-system:daemon-set-controller"
	garbageCollector      = serviceAccounts + "kube-system:generic-garbage-collector"
	// The descheduler is one of the evictors that podgate's settings name. It asks once.
	descheduler = serviceAccounts + "kube-system:descheduler"
	// nodeDrainer evicts as a person does with kubectl drain.
	nodeDrainer = serviceAccounts + "ops:node-drainer"
	podgateUser = serviceAccounts + "podgate-system:podgate"
	person      = "person"
)

// clientRetries is how often client-go follows a Retry-After.
const clientRetries = 10

// request is a delete or an eviction of one of the workload's pods.
type request struct {
	key      topology.Key
	user     string
	eviction bool
	// uid is a precondition, if it is set.
	uid   types.UID
	grace *int64
	// dryRun is in the request's URL, and dryOptions in an eviction's body.
	dryRun, dryOptions bool
	// version is a precondition that only podgate sets.
	version string

	began time.Time
	// failedOpen is set once a webhook has not answered, and refused once a policy has.
	failedOpen, refused, answered bool
	// ownerKeeps is how many pods the workload kept available at the time.
	ownerKeeps int
}

// answer is what a caller is told.
type answer struct {
	code       int32
	retryAfter time.Duration
	message    string
}

var granted = answer{code: http.StatusOK}

func (r *request) String() string {
	verb := "delete"
	if r.eviction {
		verb = "eviction"
	}
	text := fmt.Sprintf("%s of %s by %s", verb, r.key.Name, r.user)
	if r.grace != nil {
		text += fmt.Sprintf(" in %d s", *r.grace)
	}
	return text + unless(r.uid == "", " if it is "+string(r.uid)) + unless(!r.isDry(), " as a dry run")
}

func (r *request) isDry() bool { return r.dryRun || r.dryOptions }

func (r *request) byOwner() bool {
	return slices.Contains([]string{replicaSetController, statefulSetController, daemonSetController}, r.user)
}

func (r *request) hasGrace(seconds int64) bool { return r.grace != nil && *r.grace == seconds }

func (r *request) forced() bool { return r.hasGrace(0) }

func (r *request) means(p *pod) bool { return r.key == p.Key && p.fits(r.uid, r.version) }

func (r *request) options() metav1.DeleteOptions {
	o := metav1.DeleteOptions{GracePeriodSeconds: r.grace}
	if r.uid != "" {
		o.Preconditions = &metav1.Preconditions{UID: &r.uid}
	}
	if r.dryOptions {
		o.DryRun = []string{metav1.DryRunAll}
	}
	return o
}

// send makes a request in the background, and calls then, if it is set, with the answer.
func (w *world) send(wish *request, then func(answer)) {
	r := new(*wish)
	w.requests++
	w.running.Go(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		a := w.serve(r)
		if w.requests--; !w.over && then != nil {
			then(a)
		}
	})
}

// again has a caller come back later.
func (w *world) again(after time.Duration, ask func()) {
	w.requests++
	w.after(after, func() {
		w.requests--
		ask()
	})
}

// kubectlDelete follows Retry-After so many times, and then gives up.
func (w *world) kubectlDelete(r *request, retries int) {
	w.send(r, func(a answer) {
		if a.code == http.StatusTooManyRequests && a.retryAfter > 0 && retries > 0 {
			w.again(a.retryAfter, func() { w.kubectlDelete(r, retries-1) })
		}
	})
}

// evict asks again after a refusal, as kubectl drain does, so many times.
func (w *world) evict(r *request, retries int) {
	r.eviction = true
	w.send(r, func(a answer) {
		if a.code == http.StatusTooManyRequests && retries > 0 {
			w.again(max(5*time.Second, a.retryAfter), func() { w.evict(r, retries-1) })
		}
	})
}

// collect is the garbage collector. It never gives up, and no change of the pod ends its back-off.
func (w *world) collect(p *pod, failures int) {
	w.send(&request{key: p.Key, user: garbageCollector, uid: p.uid}, func(answer) {
		w.after(requeueAfter(failures), func() {
			if !p.terminating() {
				w.collect(p, failures+1)
			}
		})
	})
}
