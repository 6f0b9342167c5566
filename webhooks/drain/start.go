package drain

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

// errRetry wraps what went wrong once a pod may have been marked, or its budget reserved. Letting the
// request pass then would leave a drain behind that its caller knows nothing of.
var errRetry = errors.New("could not finish starting the pod's drain")

// outcome is what became of a request that the cache alone could not let pass.
type outcome struct {
	drain.Verdict
	// drain is set for a Start and a Join.
	drain *api.Drain
}

// putOff looks at the live pod, starts or joins its drain, and answers in the way that the caller understands.
func (h *Handler) putOff(ctx context.Context, r *request, began time.Time) admission.Response {
	var o outcome
	pod := r.pod
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if pod == nil {
			if pod, err = h.Cluster.Pod(ctx, r.key); err != nil {
				return err
			}
		}
		o, err = h.start(ctx, r, pod)
		pod = nil
		return err
	})
	if budget, ok := errors.AsType[*drain.BudgetError](err); ok {
		return overBudget(budget)
	}
	switch {
	case errors.Is(err, errRetry), apierrors.IsConflict(err) && r.By != api.ByClient:
		return tryAgain("%v", err)
	case apierrors.IsNotFound(err), errors.Is(err, drain.ErrSeveralBudgets):
		return admission.Allowed("")
	case err != nil:
		logr.FromContextOrDiscard(ctx).Error(err, "Cannot start a drain, so the pod leaves without one", "pod", r.key)
		h.Metrics.DrainFailed()
		return warn(admission.Allowed(""), "pod %s leaves without a drain, so requests may fail: %v", r.key.Name, err)
	}
	return h.answer(ctx, r, o, began)
}

func (h *Handler) start(ctx context.Context, r *request, pod *corev1.Pod) (outcome, error) {
	if !r.isFor(pod) {
		return outcome{}, nil // The API server refuses it.
	}
	if r.By != api.ByEviction {
		r.By = drain.CallerOf(r.user, pod) // The request may have brought a version from before a preemption.
	}
	f := h.gather(r, topology.TrimPod(pod))
	if f.Pod.Drain == nil || r.By == api.ByEviction || f.Workload.Recreate {
		// A pod that is marked stays put off even if this fails: it may be parted already.
		if err := f.Confirm(ctx, h.Cluster, pod); err != nil && f.Pod.Drain == nil {
			return outcome{}, err
		}
	}
	o := outcome{Verdict: h.admit(f), drain: f.Pod.Drain}
	switch o.Action {
	case drain.Start:
		o.drain = new(drain.New(f, o.Verdict, pod, r.user, h.Timeout))
		if o.drain.Installation = h.Installation; !o.drain.Deadline.After(f.Now) {
			return outcome{}, errors.New("its node is about to end")
		}
		return o, h.mark(ctx, r, f, pod, o.drain)
	case drain.Join:
		if joined := drain.Joined(*o.drain, f, pod); !reflect.DeepEqual(&joined, o.drain) {
			if err := drain.Write(ctx, h.Cluster, f.Pod, &joined); apierrors.IsConflict(err) {
				return o, err
			}
		}
	case drain.Pass, drain.Refuse:
		if r.reserved && f.Pod.Drain == nil {
			return o, drain.Unreserve(ctx, h.Cluster, f.Pod) // An earlier try took it, and would have the API server refuse.
		}
	}
	return o, nil
}

func (h *Handler) mark(ctx context.Context, r *request, f *drain.Facts, pod *corev1.Pod, d *api.Drain) error {
	key := f.Pod.Key()
	// A pod that a policy, or missing rights, would keep podgate from deleting must not be taken on.
	if err := drain.Delete(ctx, h.Cluster, key, d, metav1.DryRunAll); err != nil {
		return err
	}
	var reserved bool
	var err error
	if f.By == api.ByEviction {
		reserved, err = drain.Reserve(ctx, h.Cluster, f.Pod, d.Deadline, func() error { return drain.Mark(ctx, h.Cluster, pod, d, &f.Workload, metav1.DryRunAll) })
	}
	if err == nil {
		err = drain.Mark(ctx, h.Cluster, pod, d, &f.Workload)
	}
	r.reserved = r.reserved || reserved
	switch {
	case err == nil:
		// A controller that is refused asks again at once, and must find this drain counted.
		h.await(ctx, key, d, cacheLag, func(cached *api.Drain) bool { return cached != nil })
		return nil
	case apierrors.IsConflict(err):
		return err // The next try finds the reservation.
	case !isRefusal(err) && (reserved || f.By == api.ByOwner):
		return fmt.Errorf("%w: %w", errRetry, err)
	case reserved:
		return errors.Join(err, drain.Unreserve(ctx, h.Cluster, f.Pod))
	}
	return err
}

// isRefusal reports whether a write surely had no effect.
func isRefusal(err error) bool {
	_, overBudget := errors.AsType[*drain.BudgetError](err)
	return overBudget || apierrors.ReasonForError(err) != metav1.StatusReasonUnknown && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) ||
		apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err)
}
