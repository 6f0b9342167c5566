// Package webhooks gives new pods their readiness gate and their shutdown hold. It never calls AWS,
// and never rejects a pod.
package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// +kubebuilder:webhookconfiguration:mutating=true,name=podgate
// +kubebuilder:webhook:path=/mutate-pod,name=pod.podgate.io,mutating=true,groups="",versions=v1,resources=pods,verbs=create,admissionReviewVersions=v1,sideEffects=None,failurePolicy=Ignore,timeoutSeconds=3,reinvocationPolicy=IfNeeded,serviceName=podgate-webhook,serviceNamespace=podgate-system,patch=`{"namespaceSelector":{"matchExpressions":[{"key":"podgate.io/inject","operator":"Exists"},{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","podgate-system"]}]},"objectSelector":{"matchExpressions":[{"key":"podgate.io/inject","operator":"NotIn","values":["disabled"]}]}}`
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

// Path is where the API server calls.
const Path = "/mutate-pod"

const namespaceTimeout = time.Second

// Namespaces is the part of the client that the Injector calls.
type Namespaces interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Namespace, error)
}

// Injector is the [admission.Handler] for pod creation.
type Injector struct {
	Sources    *binding.Registry
	Namespaces Namespaces
	// OwnNamespace is podgate's, whose pods must start without it.
	OwnNamespace string
	// Hold and NetworkHold are the defaults behind an Application and a Network Load Balancer.
	Hold, NetworkHold time.Duration
	// CanSleep is set if the API server has the preStop sleep action.
	CanSleep bool
}

// Handle implements [admission.Handler].
func (i *Injector) Handle(ctx context.Context, req admission.Request) admission.Response {
	response := admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Allowed: true}}
	if req.Operation != admissionv1.Create || req.SubResource != "" || req.Namespace == i.OwnNamespace || req.Namespace == metav1.NamespaceSystem {
		return response
	}
	var c change
	var p pod
	if err := json.Unmarshal(req.Object.Raw, &p); err != nil {
		c.warn("the pod could not be read, so it has no gate and no hold")
	} else if ns := i.namespace(ctx, req.Namespace, &c); ns != nil {
		i.inject(&p, ns, &c)
	}
	if response.Warnings = c.warnings; len(c.operations) > 0 {
		// The operations are plain data, which always encodes.
		response.Patch, _ = json.Marshal(c.operations)
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

// namespace asks the API server unless the cache has the namespace opted in. The server calls only
// for labelled namespaces, so the cache may be behind, as when one is applied with its pods.
func (i *Injector) namespace(ctx context.Context, name string, c *change) *topology.Namespace {
	if ns := i.Sources.Store.Namespaces.Get("", name); ns != nil && api.InjectMode(ns.Labels[api.LabelInject]).OptedIn() {
		return ns
	}
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	ns, err := i.Namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		c.warn("the namespace could not be read, so the pod has no gate and no hold")
		return nil
	}
	return topology.TrimNamespace(ns)
}

func (i *Injector) inject(p *pod, ns *topology.Namespace, c *change) {
	mode, err := api.ParseInjectMode(ns.Labels)
	if err != nil {
		c.warn("namespace %s", err)
	}
	// Nobody would open the gate of a pod outside this installation's namespaces.
	if !mode.OptedIn() || !i.Sources.Covers(ns) || p.isExempt() {
		return
	}
	own, err := api.ParseInjectMode(p.Metadata.Labels)
	if err != nil {
		c.warn("pod %s", err)
	}
	if own == api.InjectDisabled {
		return
	}
	settings, errs := api.ParseSettings(p.Metadata.Annotations, ns.Annotations)
	for _, err := range errs {
		c.warn("%s", err)
	}
	front := i.Sources.Front(ns.Name, p.Metadata.Labels)
	mayServe := mode == api.InjectEnabled && (front.Selected || p.declaresPort())
	if mayServe || front.Backend || p.hasGate() {
		c.addGate(p)
		c.addHold(p, i.holdFor(settings, front), i.CanSleep)
	}
}

func (i *Injector) holdFor(settings api.Settings, front binding.Front) time.Duration {
	switch {
	case settings.Hold != nil:
		return *settings.Hold
	case front.Network:
		return i.NetworkHold
	}
	return i.Hold
}

func (c *change) warn(format string, args ...any) {
	c.warnings = append(c.warnings, api.Name+": "+fmt.Sprintf(format, args...))
}
