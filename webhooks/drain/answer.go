package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

// cacheLag is the longest that a controller's request waits for the cache to show a mark.
const cacheLag = 250 * time.Millisecond

func (h *Handler) answer(ctx context.Context, r *request, o outcome, began time.Time) admission.Response {
	switch {
	case o.Action == drain.Pass:
		return admission.Allowed("")
	case o.Action == drain.Refuse:
		return tryAgain("another pod of the same controller is being drained, and this one must serve until that has gone")
	case r.By == api.ByEviction && (r.reserved || o.Action == drain.Join) && drain.IsClusterAutoscaler(r.user):
		// The budget may now answer 429, and after two minutes of that the autoscaler keeps the node. It
		// takes this for success, and unlike kubectl still waits for the pod to go.
		return notFound(r)
	case r.By == api.ByEviction:
		return warn(asDryRun(r), "pod %s is being drained, because %s; podgate deletes it when that is done, by %s at the latest",
			r.key.Name, drain.Because(o.drain), o.drain.Deadline.Format("15:04:05 MST"))
	case r.By == api.ByClient:
		return h.keepWaiting(ctx, r, o.drain, began)
	case o.drain.Parted:
		// A ReplicaSet takes this for success, and goes on with no Warning.
		return notFound(r)
	}
	return tryAgain("the pod is being drained, because %s; podgate deletes it when that is done", drain.Because(o.drain))
}

// asDryRun has an eviction succeed and do nothing. Its caller then waits for the pod to go. The
// API server still checks the budget, and answers 429 if this drain took its last disruption.
func asDryRun(r *request) admission.Response {
	options := r.options
	options.DryRun = []string{metav1.DryRunAll}
	if options.Preconditions != nil {
		options.Preconditions = &metav1.Preconditions{UID: options.Preconditions.UID} // The mark changed the version.
	}
	type operation struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		Value metav1.DeleteOptions `json:"value"`
	}
	response := admission.Allowed("")
	response.Patch, _ = json.Marshal([]operation{{"add", "/deleteOptions", options}}) // It is plain data, which always encodes.
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	return response
}

// keepWaiting holds a client's request until the drain is done, or the API server would give up on it.
func (h *Handler) keepWaiting(ctx context.Context, r *request, d *api.Drain, began time.Time) admission.Response {
	isDone := func(cached *api.Drain) bool { return cached != nil && cached.Phase == api.DrainDone }
	done, last := h.await(ctx, r.key, d, drain.ClientWait-time.Since(began), isDone)
	if !done && (ctx.Err() != nil || h.isStopping()) {
		status := tryAgain("the pod is being drained, and podgate deletes it when that is done")
		status.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: 1} // kubectl asks again, and another replica answers.
		return status
	}
	if p := h.Sources.Store.Pods.Get(r.key.Namespace, r.key.Name); done && (p == nil || p.UID != d.UID) {
		return notFound(r) // The API server would try again by name, and could delete the pod's successor.
	}
	if !done {
		last = h.endEarly(ctx, r.key, last)
	}
	if result := drain.Result(last); last.Phase == api.DrainDone && result.Reason != api.ReasonDrained {
		return warn(admission.Allowed(""), "pod %s: %s", r.key.Name, result.Message())
	}
	return warn(admission.Allowed(""), "pod %s was drained first, for %s, because %s", r.key.Name, time.Since(began).Round(time.Second), drain.Because(d))
}

// endEarly must be on the pod before the request is allowed: the API server finds that the pod has
// changed, and would otherwise ask about it again.
func (h *Handler) endEarly(ctx context.Context, key topology.Key, d *api.Drain) *api.Drain {
	ended := drain.EndEarly(*d, time.Now())
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := h.Cluster.Pod(ctx, key)
		if err != nil {
			return err
		}
		p := topology.TrimPod(pod)
		if p.UID != d.UID || !p.Draining() || p.Drain.Phase == api.DrainDone {
			return nil
		}
		ended = drain.EndEarly(*p.Drain, time.Now())
		return drain.Write(ctx, h.Cluster, p, &ended)
	})
	return &ended
}

// await watches the cache until the pod's drain satisfies is, or the pod has gone. It returns the last state seen.
func (h *Handler) await(ctx context.Context, key topology.Key, d *api.Drain, limit time.Duration, is func(*api.Drain) bool) (satisfied bool, last *api.Drain) {
	deadline, seen := time.Now().Add(limit), false
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		p := h.Sources.Store.Pods.Get(key.Namespace, key.Name)
		present := p != nil && p.UID == d.UID
		if seen = seen || present; present && p.Drain != nil {
			d = p.Drain
		}
		if present && (is(p.Drain) || p.Deleting()) || seen && !present {
			return true, d
		}
		if !time.Now().Before(deadline) {
			return false, d
		}
		select {
		case <-ctx.Done():
			return false, d
		case <-h.Stopping:
			return false, d
		case <-time.After(pause):
		}
	}
}

func (h *Handler) isStopping() bool {
	select {
	case <-h.Stopping:
		return true
	default:
		return false
	}
}

// overBudget is the API server's own answer. Leaving it to give that would be a race: it might
// find the budget restored, and evict the pod with no drain.
func overBudget(e *drain.BudgetError) admission.Response {
	status := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0).ErrStatus
	status.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: e.Error()}}
	return refuse(status)
}

func notFound(r *request) admission.Response {
	return refuse(apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, r.key.Name).ErrStatus)
}

// tryAgain gives no Retry-After, with which a controller's client would keep its worker waiting.
func tryAgain(format string, args ...any) admission.Response {
	return refuse(apierrors.NewTooManyRequests(fmt.Sprintf(format, args...), 0).ErrStatus)
}

func refuse(status metav1.Status) admission.Response {
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}

func warn(response admission.Response, format string, args ...any) admission.Response {
	return response.WithWarnings(api.Name + ": " + fmt.Sprintf(format, args...))
}
