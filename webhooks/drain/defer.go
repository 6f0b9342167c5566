package drain

import (
	"context"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
)

// Defer is the mutating webhook for the [drain.Evictors]. It turns an eviction that must wait into a dry
// run, so that it can succeed and leave the pod. Admission policies then judge it as usual, and only
// afterwards does Handle record it. Defer changes nothing in the cluster, so anybody may call it.
func (h *Handler) Defer(_ context.Context, req admission.Request) admission.Response {
	if !h.Evictors.Has(req.UserInfo.Username) {
		return admission.Allowed("")
	}
	r, p := h.read(&req)
	if p == nil || r.By != api.ByEviction || r.Deferred || !r.isFor(&p.Meta) {
		return admission.Allowed("")
	}
	switch v := h.passed.foresee(h.gather(r, p)); {
	case v.Action == drain.Start:
	case v.Action == drain.Join && (p.Drain.Evict || p.Drain.User != r.User):
	default:
		return admission.Allowed("")
	}

	options := r.options
	options.DryRun = []string{metav1.DryRunAll}
	options.Preconditions = &metav1.Preconditions{UID: &p.UID} // The record will change the pod's version.
	mark := jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{api.AnnotationDeferred: "true"})
	if r.annotated {
		mark = jsonpatch.NewOperation("add", "/metadata/annotations/"+strings.ReplaceAll(api.AnnotationDeferred, "/", "~1"), "true")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/deleteOptions", options), mark)
}
