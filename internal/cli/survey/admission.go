package survey

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/webhooks"
)

// Admission is what the webhook would do to a pod that was created now.
type Admission struct {
	// Gate and Hold are set if it would add them.
	Gate, Hold bool
	Warnings   []string
}

// CanSleep reports whether the API server has the preStop sleep action.
func (s *Survey) CanSleep() bool {
	v, err := version.ParseGeneric(s.Client.Version)
	return err != nil || v.AtLeast(version.MajorMinor(1, 30))
}

// Admit runs the webhook's own code in this process. A namespace that has not opted in is taken to
// have the label podgate.io/inject=enabled.
func (s *Survey) Admit(ctx context.Context, pod *corev1.Pod) Admission {
	injector := webhooks.Injector{
		Sources: s.Registry, Namespaces: labelled{s.Namespace}, OwnNamespace: s.Installation.Namespace,
		Hold: s.Installation.Hold, NetworkHold: s.Installation.NetworkHold, CanSleep: s.CanSleep(),
	}
	raw, _ := json.Marshal(pod) // It was decoded from the API server.
	response := injector.Handle(ctx, admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Namespace: pod.Namespace, Object: runtime.RawExtension{Raw: raw},
	}})
	var patch []struct {
		Path string `json:"path"`
	}
	_ = json.Unmarshal(response.Patch, &patch) // No patch is no change.
	var a Admission
	for _, operation := range patch {
		a.Gate = a.Gate || strings.HasPrefix(operation.Path, "/spec/readinessGates")
		a.Hold = a.Hold || strings.Contains(operation.Path, "/lifecycle")
	}
	for _, warning := range response.Warnings {
		a.Warnings = append(a.Warnings, strings.TrimPrefix(warning, api.Name+": "))
	}
	a.Warnings = slices.Compact(a.Warnings)
	return a
}

// labelled answers with a namespace, which may be nil, as it would be once it had opted in.
type labelled struct{ actual *corev1.Namespace }

func (l labelled) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if l.actual != nil {
		ns.Labels, ns.Annotations = maps.Clone(l.actual.Labels), l.actual.Annotations
	}
	if mode, _ := api.ParseInjectMode(ns.Labels); !mode.OptedIn() {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, api.LabelInject, string(api.InjectEnabled))
	}
	return ns, nil
}

// Workload returns kind/name of what made a pod, or of the pod itself.
func Workload(pod *corev1.Pod) string {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return "pod/" + pod.Name
	}
	if name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]); found && owner.Kind == "ReplicaSet" {
		return "deployment/" + name
	}
	return strings.ToLower(owner.Kind) + "/" + owner.Name
}
