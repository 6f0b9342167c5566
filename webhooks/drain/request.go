package drain

import (
	"encoding/json"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

// request is a delete or an eviction.
type request struct {
	drain.Request
	key     topology.Key
	user    string
	options metav1.DeleteOptions
	// pod is the one that a delete is for. An eviction names its pod and does not bring it.
	pod *corev1.Pod
	// reserved is set once a try has taken a disruption from the pod's budget.
	reserved bool
}

// read returns no pod for a request that is none of podgate's business. That includes the delete of
// a collection, which has no name: its pods go one after another within the time of one request.
func (h *Handler) read(req *admission.Request) (*request, *topology.Pod) {
	r := &request{key: topology.Key{Namespace: req.Namespace, Name: req.Name}, user: req.UserInfo.Username}
	var p *topology.Pod
	switch {
	case req.Name == "":
	case req.Operation == admissionv1.Create && req.SubResource == "eviction":
		var eviction policyv1.Eviction
		if json.Unmarshal(req.Object.Raw, &eviction) == nil {
			r.By, r.options, p = api.ByEviction, ptr.Deref(eviction.DeleteOptions, r.options), h.Sources.Store.Pods.Get(req.Namespace, req.Name)
		}
	case req.Operation == admissionv1.Delete && req.SubResource == "":
		r.pod = &corev1.Pod{}
		if json.Unmarshal(req.OldObject.Raw, r.pod) == nil && (len(req.Options.Raw) == 0 || json.Unmarshal(req.Options.Raw, &r.options) == nil) {
			r.By, p = drain.CallerOf(r.user, r.pod), topology.TrimPod(r.pod)
			r.Pinned = r.options.Preconditions != nil && r.options.Preconditions.ResourceVersion != nil
		}
	}
	// An eviction's own dry run does not show in the request's.
	r.Grace, r.DryRun = r.options.GracePeriodSeconds, ptr.Deref(req.DryRun, false) || len(r.options.DryRun) > 0
	return r, p
}

// isFor reports whether the request is about this version of the pod, by its own preconditions.
func (r *request) isFor(pod *corev1.Pod) bool {
	wants := ptr.Deref(r.options.Preconditions, metav1.Preconditions{})
	is := func(uid types.UID) bool { return uid == pod.UID }
	return (r.pod == nil || is(r.pod.UID)) && is(ptr.Deref(wants.UID, pod.UID)) && ptr.Deref(wants.ResourceVersion, pod.ResourceVersion) == pod.ResourceVersion
}
