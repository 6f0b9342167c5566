package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
)

// This file is the API server's handling of deletes and evictions: mutating webhooks, admission policies, the
// validating webhooks side by side, and last the budget. Who is sent to which webhook follows the chart.

var (
	notFound = answer{code: http.StatusNotFound}
	conflict = answer{code: http.StatusConflict}
	// podgate tells these two apart by their words.
	deniedByPolicy  = answer{code: http.StatusForbidden, message: "ValidatingAdmissionPolicy 'rule' denied request"}
	deniedByWebhook = answer{code: http.StatusForbidden, message: `admission webhook "rule" denied the request`}
	overBudget      = answer{
		code: http.StatusTooManyRequests, message: "Cannot evict pod as it would violate the pod's disruption budget.",
	}
)

// serve lets go of the lock while webhooks answer.
func (w *world) serve(r *request) (a answer) {
	w.note("%s", r)
	r.began = time.Now()
	w.admitting++
	p, _ := w.podFor(r)
	if r.eviction {
		a = w.serveEviction(r)
	} else {
		a = w.serveDelete(r)
	}
	w.note("%s: %d %s %s", r, a.code, a.retryAfter, a.message)
	w.admitting--
	r.answered = true
	w.checkAnswer(r, p, a)
	return a
}

func (w *world) podFor(r *request) (*pod, answer) {
	switch p := w.pod(r.key); {
	case p == nil || w.over:
		return nil, notFound
	case !r.means(p):
		return nil, conflict
	default:
		return p, granted
	}
}

// serveDelete admits the request again if the pod has changed meanwhile.
func (w *world) serveDelete(r *request) answer {
	for {
		p, a := w.podFor(r)
		if p == nil || p.terminating() {
			return a
		}
		version := p.version
		if a = w.admitDelete(r, p); a != granted || r.isDry() {
			return a
		}
		if p.version == version && !w.over {
			w.terminate(p, r)
			return a
		}
	}
}

func (w *world) admitDelete(r *request, p *pod) answer {
	phase, marked := p.labels[api.LabelDraining]
	var hooks []webhook
	if phase != string(api.DrainDone) && !r.isDry() && !r.forced() {
		hooks = append(hooks, drainWebhook)
		if r.byOwner() && (marked || p.isReady() && p.gate.Reason == string(api.ReasonTargetHealthy)) {
			hooks = append(hooks, pauseWebhook)
		}
	}
	options := r.options()
	options.GracePeriodSeconds = cmp.Or(r.grace, new(int64(podGrace.Seconds())))
	review := r.review(admissionv1.Delete)
	review.OldObject.Raw, review.Options.Raw = encode(p.describe()), encode(options)
	return w.validate(r, review, hooks)
}

func (w *world) serveEviction(r *request) answer {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.key.Namespace, Name: r.key.Name}, DeleteOptions: new(r.options()),
	}
	review := r.review(admissionv1.Create)
	review.SubResource, review.Object.Raw = "eviction", encode(eviction)
	if !r.isDry() && !r.forced() {
		if response, answered := w.callWebhook(deferWebhook, r, review); answered && !response.Allowed {
			return answerOf(&response)
		} else if answered {
			eviction = mutated(w, eviction, &response)
			review.Object.Raw = encode(eviction)
		}
	}
	dryRun := r.dryRun || len(eviction.DeleteOptions.DryRun) > 0
	var hooks []webhook
	if _, deferred := eviction.Annotations[api.AnnotationDeferred]; (!dryRun || deferred) && !r.forced() {
		hooks = []webhook{drainWebhook, drainWebhook}
	}
	if a := w.validate(r, review, hooks); a != granted {
		return a
	}
	p := w.pod(r.key)
	switch {
	case p == nil || w.over:
		return notFound
	case !w.passesBudget(p):
		return overBudget
	case !r.means(p):
		return conflict
	case !dryRun && !p.terminating():
		w.takeFromBudget(p, func() { w.terminate(p, r) })
	}
	return granted
}

// validate waits for all the webhooks, and returns the first refusal.
func (w *world) validate(r *request, review admission.Request, hooks []webhook) answer {
	policy := w.app.policy
	if r.refused = policy.forbids(r); r.refused && !policy.byWebhook {
		return deniedByPolicy
	}
	if p, _ := w.podFor(r); p != nil && !r.isDry() {
		w.noteWish(p, r)
	}
	answers := make(chan answer, len(hooks)+1)
	for _, hook := range hooks {
		w.running.Go(func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			answers <- w.validateWith(hook, r, review)
		})
	}
	expected := len(hooks)
	if r.refused {
		expected++
		time.AfterFunc(w.upTo(20*time.Millisecond), func() { answers <- deniedByWebhook })
	}
	w.mu.Unlock()
	defer w.mu.Lock()
	result := granted
	for range expected {
		if a := <-answers; result == granted {
			result = a
		}
	}
	return result
}

func (w *world) validateWith(hook webhook, r *request, review admission.Request) answer {
	switch response, answered := w.callWebhook(hook, r, review); {
	case answered:
		return answerOf(&response)
	case hook.failsClosed:
		w.reach(rolloutPaused, true)
		return answer{code: http.StatusInternalServerError}
	}
	return granted
}

func answerOf(response *admission.Response) answer {
	if response.Allowed {
		return granted
	}
	status := response.Result
	a := answer{code: max(status.Code, http.StatusBadRequest), message: status.Message}
	if status.Details != nil {
		a.retryAfter = time.Duration(status.Details.RetryAfterSeconds) * time.Second
	}
	return a
}

func (r *request) review(operation admissionv1.Operation) admission.Request {
	var review admission.Request
	review.Operation, review.Namespace, review.Name, review.DryRun = operation, r.key.Namespace, r.key.Name, &r.dryRun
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
