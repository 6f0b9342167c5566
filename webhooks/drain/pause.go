package drain

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
)

const (
	// pausePatience is how long a pod is refused for want of a drain, before it is let go without.
	pausePatience = 15 * time.Second
	// pauseMemory outlasts a controller's longest wait between two tries.
	pauseMemory = 20 * time.Minute
	// mostRefused bounds what requests from anybody can make podgate remember.
	mostRefused = 10_000
)

// Pause answers the webhook that fails closed, and so stops rollouts for as long as no replica
// answers. It changes nothing in the cluster, so anybody may call it.
//
// It is asked after Handle. A pod that gets here and still needs a drain was missed, as when that
// call went to a replica that had just died, so its controller is told to ask again.
func (h *Handler) Pause(_ context.Context, req admission.Request) admission.Response {
	r, p := h.read(&req)
	if p == nil {
		return admission.Allowed("")
	}
	if !h.Synced() {
		return tryAgain(starting)
	}
	f := h.gather(r, p)
	h.mu.Lock()
	defer h.mu.Unlock()
	// The replica that was asked first may have found the ReplicaSet scaled to zero, or a volume with a
	// single writer. And its queue is not ours.
	f.Workload.SingleWriter = r.pod != nil && slices.ContainsFunc(r.pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.AWSElasticBlockStore != nil
	})
	f.Workload.Emptied = f.Workload.Kind == drain.KindReplicaSet
	if f.Workload.FromRollout {
		f.Workload.Replicas = 0 // The cache has no Rollouts, and this one may be scaled to zero.
	}
	v := drain.Decide(f)
	if missed := v.Action == drain.Join || v.Cause == api.CauseShortHold; !missed || !h.isPatient(p.UID, f.Now) {
		return admission.Allowed("")
	}
	return tryAgain("the pod needs a drain, and the call that starts one did not reach podgate")
}

func (h *Handler) isPatient(uid types.UID, now time.Time) bool {
	maps.DeleteFunc(h.refused, func(_ types.UID, at time.Time) bool { return now.Sub(at) > pauseMemory })
	if _, known := h.refused[uid]; !known && len(h.refused) < mostRefused {
		h.refused[uid] = now
	}
	return now.Sub(h.refused[uid]) < pausePatience
}
