package drain

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// usualDrain is the default hold, and time to deregister.
const usualDrain = 35 * time.Second

// New returns the drain that a Start begins, from confirmed facts.
func New(f *Facts, v Verdict, pod *corev1.Pod, user string, timeout time.Duration) api.Drain {
	d := api.Drain{
		UID: pod.UID, Phase: api.DrainWaiting, Cause: v.Cause, By: f.By, User: user, Grace: f.Grace,
		Asked: f.Now.UTC(), Deadline: f.Now.Add(timeout).UTC(),
		WaitSeconds: int64(v.Wait / time.Second), Parted: v.Part, Successor: v.Successor, Handover: v.Handover,
	}
	if v.Part {
		d.Set = metav1.GetControllerOf(pod).Name
	}
	if f.Workload.Emptied {
		d.Emptied = f.Pod.Controller
	}
	return Joined(d, f, pod)
}

// Joined returns a drain with what one more request adds to it: a client that waits, or a deadline
// that leaves the pod its grace period on a node whose end is announced.
func Joined(d api.Drain, f *Facts, pod *corev1.Pod) api.Drain {
	if f.By == api.ByClient {
		d.Awaited = f.Now.UTC()
	}
	const usual = corev1.DefaultTerminationGracePeriodSeconds
	grace := ptr.Deref(d.Grace, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, usual))
	if float64(grace) >= f.NodeEnd.Sub(f.Now).Seconds() {
		grace = min(grace, usual) // It would not fit with no drain either.
	}
	last := f.NodeEnd.Add(-time.Duration(grace) * time.Second)
	// The margin is spent only on a drain that would otherwise be too short.
	last = last.Add(min(f.NodeMargin, max(0, d.Asked.Add(usualDrain).Sub(last))))
	if !f.NodeEnd.IsZero() && last.Before(d.Deadline) {
		d.Deadline, d.NodeEnds = last.UTC(), true
	}
	return d
}

// patch is a JSON merge patch of one version of a pod, so that no writer undoes another's step.
type patch struct {
	Metadata struct {
		UID             types.UID               `json:"uid"`
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          map[string]*string      `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
}

func patchOf(resourceVersion string, d *api.Drain) *patch {
	p := &patch{}
	m := &p.Metadata
	m.UID, m.ResourceVersion = d.UID, resourceVersion
	m.Labels, m.Annotations = map[string]*string{api.LabelDraining: new(string(d.Phase))}, map[string]string{api.AnnotationDrainState: d.Encode()}
	for key := range d.Removed {
		m.Labels[key] = nil
	}
	return p
}

func (p *patch) apply(ctx context.Context, cluster Cluster, key topology.Key, dryRun []string) error {
	body, _ := json.Marshal(p) // It is plain data, which always encodes.
	return cluster.PatchPod(ctx, key, body, metav1.PatchOptions{FieldManager: api.Name, DryRun: dryRun})
}

// Mark starts a drain. Parting hands the pod to its heir: its ReplicaSet then neither counts nor
// adopts it, though it keeps every label, and "kubectl drain" and budgets still find a controller.
func Mark(ctx context.Context, cluster Cluster, pod *corev1.Pod, d *api.Drain, w *Workload, dryRun ...string) error {
	p := patchOf(pod.ResourceVersion, d)
	switch {
	case d.Parted:
		p.Metadata.Owners = withController(pod, *w.Heir)
	case w.Kind == KindReplicaSet || w.Kind == "ReplicationController":
		// Each retry of a refused ReplicaSet could otherwise pick another pod.
		p.Metadata.Annotations[corev1.PodDeletionCost] = strconv.Itoa(math.MinInt32 + 1)
	}
	return p.apply(ctx, cluster, topology.Key{Namespace: pod.Namespace, Name: pod.Name}, dryRun)
}

func withController(pod *corev1.Pod, controller metav1.OwnerReference) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(o metav1.OwnerReference) bool {
		return ptr.Deref(o.Controller, false) || o.UID == controller.UID
	})
	return append(others, controller)
}

// HandBack returns a pod that is about to be deleted to a ReplicaSet that could not replace it, as
// under a quota. That retries ever more slowly, and only the end of a pod of its own wakes it.
func HandBack(ctx context.Context, cluster Cluster, p *topology.Pod) error {
	if p.Drain.Set == "" || p.Drain.By == api.ByOwner {
		return nil
	}
	ref := metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: KindReplicaSet, Name: p.Drain.Set, Controller: new(true)}
	set, err := cluster.Controller(ctx, p.Namespace, ref)
	if set == nil || !set.Short || set.UID == p.Controller {
		return err
	}
	pod, err := cluster.Pod(ctx, p.Key())
	if err != nil {
		return err
	}
	back := patchOf(pod.ResourceVersion, p.Drain)
	ref.UID = set.UID
	back.Metadata.Owners = withController(pod, ref)
	return back.apply(ctx, cluster, p.Key(), nil)
}

// Write records a drain's next state, unless the pod has changed since it was read.
func Write(ctx context.Context, cluster Cluster, p *topology.Pod, d *api.Drain, dryRun ...string) error {
	return patchOf(p.ResourceVersion, d).apply(ctx, cluster, p.Key(), dryRun)
}

// Delete carries out the request that was put off: for that very pod, with the caller's grace period.
func Delete(ctx context.Context, cluster Cluster, key topology.Key, d *api.Drain, dryRun ...string) error {
	return cluster.DeletePod(ctx, key, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &d.UID}, GracePeriodSeconds: d.Grace, DryRun: dryRun})
}
