package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// These ask pods to leave.
const (
	replicaSetController  = "system:serviceaccount:kube-system:replicaset-controller"
	statefulSetController = "system:serviceaccount:kube-system:statefulset-controller"
	garbageCollector      = "system:serviceaccount:kube-system:generic-garbage-collector"
	person                = "person"
)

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
	began              time.Time
	// failedOpen is set once a webhook has not answered.
	failedOpen bool
}

func (r *request) String() string {
	text := fmt.Sprintf("delete of %s by %s", r.key.Name, r.user)
	if r.eviction {
		text = "eviction of " + r.key.Name
	}
	if r.grace != nil {
		text += fmt.Sprintf(" in %d s", *r.grace)
	}
	return text + unless(r.uid == "", " if it is "+string(r.uid)) + unless(!r.isDry(), " as a dry run")
}

func (r *request) isDry() bool { return r.dryRun || r.dryOptions }

func (r *request) byOwner() bool {
	return r.user == replicaSetController || r.user == statefulSetController
}

// urgent requests must never be put off.
func (r *request) urgent() bool { return r.user == garbageCollector || r.grace != nil && *r.grace == 0 }

func (r *request) means(p *pod) bool { return r.key == p.Key && (r.uid == "" || r.uid == p.uid) }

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

// send makes a request in the background, and calls then with its status code.
func (w *world) send(r *request, then func(code int32)) {
	w.note("%s", r)
	r.began = time.Now()
	w.requests++
	w.running.Go(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		serve := w.serveDelete
		if r.eviction {
			serve = w.serveEviction
		}
		code := serve(r)
		w.note("%s: %d", r, code)
		w.reach(dryRunAnswered, r.isDry())
		if w.requests--; !w.over && then != nil {
			then(code)
		}
	})
}

func (w *world) podFor(r *request) (*pod, int32) {
	switch p := w.pod(r.key); {
	case p == nil || w.over:
		return nil, http.StatusNotFound
	case !r.means(p):
		return nil, http.StatusConflict
	default:
		return p, http.StatusOK
	}
}

// serveDelete asks the webhooks again if the pod has changed meanwhile, as the API server does.
func (w *world) serveDelete(r *request) int32 {
	for {
		p, code := w.podFor(r)
		if p == nil || p.terminating() {
			return code
		}
		version := p.version
		if code = w.admitDelete(r, p); code != http.StatusOK || r.isDry() {
			return code
		}
		if p.version == version && !w.over {
			w.checkDeparture(p, r)
			w.terminate(p, r.grace)
			return code
		}
	}
}

// admitDelete follows the webhook configuration, except that it shows podgate dry runs too.
func (w *world) admitDelete(r *request, p *pod) int32 {
	if p.labels[api.LabelDraining] == string(api.DrainDone) {
		return http.StatusOK
	}
	review, timeout := r.review(), 30*time.Second
	review.Operation, review.OldObject.Raw, review.Options.Raw = admissionv1.Delete, encode(p.describe()), encode(r.options())
	pauses := r.byOwner() && p.isReady() && p.gate.Reason == string(api.ReasonTargetHealthy)
	if r.byOwner() {
		timeout = 5 * time.Second
	}
	if response, answered := w.callWebhook(r, review, timeout, false); answered && !response.Allowed {
		return response.Result.Code
	}
	if !pauses {
		return http.StatusOK
	}
	switch response, answered := w.callWebhook(r, review, 3*time.Second, true); {
	case !answered:
		w.reach(rolloutPaused, true)
		return http.StatusInternalServerError
	case !response.Allowed:
		return response.Result.Code
	}
	return http.StatusOK
}

func (w *world) serveEviction(r *request) int32 {
	options := r.options()
	for range 2 {
		review := r.review()
		review.Operation, review.SubResource = admissionv1.Create, "eviction"
		review.Object.Raw = encode(policyv1.Eviction{DeleteOptions: &options})
		response, answered := w.callWebhook(r, review, 10*time.Second, false)
		if answered && !response.Allowed {
			return response.Result.Code
		}
		var patch []struct{ Value metav1.DeleteOptions }
		if answered && json.Unmarshal(response.Patch, &patch) == nil {
			options = patch[0].Value
		}
	}
	p, code := w.podFor(r)
	dryRun := r.dryRun || slices.Contains(options.DryRun, metav1.DryRunAll)
	if p == nil {
		return code
	}
	if !w.passesBudget(p, dryRun) {
		return http.StatusTooManyRequests
	}
	if !dryRun && !p.terminating() {
		w.checkDeparture(p, r)
		w.terminate(p, options.GracePeriodSeconds)
	}
	return code
}

func (r *request) review() admission.Request {
	review := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: r.key.Namespace, Name: r.key.Name, DryRun: &r.dryRun}}
	review.UserInfo.Username = r.user
	return review
}

func encode[T any](object T) []byte {
	text, _ := json.Marshal(object) // API types always encode.
	return text
}

type requestKey struct{}

// requestOf returns the request that a call to the API server is made for, or nil for a controller's call.
func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}
