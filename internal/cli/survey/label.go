package survey

import (
	"context"
	"encoding/json"
	"maps"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/protection"
	"github.com/podgate/podgate/webhooks/inject"
)

// WithLabel returns the verdicts that workloads would get with podgate at work, their namespaces
// labelled, and their pods created anew. It makes those changes to the survey, so call it last.
func (s *Survey) WithLabel(ctx context.Context, workloads []*Protected) []protection.Verdict {
	for _, w := range workloads {
		s.label(w.Namespace)
	}
	injector, verdicts := s.injector(s.Installation.Label()), make([]protection.Verdict, len(workloads))
	for i, w := range workloads {
		pods := s.PodsOfWorkload(topology.Key{Namespace: w.Namespace, Name: w.Name})
		next := map[*topology.Pod]*topology.Pod{}
		for _, sample := range w.Samples {
			admitted := s.admitted(ctx, injector, sample.Pods[0])
			for _, p := range sample.Pods {
				next[p] = asAdmitted(p, admitted)
			}
		}
		for j, p := range pods {
			if next[p] != nil {
				pods[j] = next[p]
				s.Store.Pods.Put(next[p])
			}
		}
		verdicts[i] = w.Verdict
		if labelled := s.judge(ctx, s.Installation.Working(), pods); labelled != nil {
			verdicts[i] = labelled.Verdict
		}
	}
	return verdicts
}

func (s *Survey) label(name string) {
	ns := topology.Namespace{Meta: topology.Meta{Name: name}}
	if actual := s.Store.Namespaces.Get("", name); actual != nil {
		ns = *actual
	}
	if !api.OptedIn(ns.Labels) {
		ns.Labels = labels.Merge(ns.Labels, labels.Set{api.LabelInject: string(s.Installation.Label())})
		s.Store.Namespaces.Put(&ns)
	}
}

// admitted returns a pod as the webhook would leave it, or nil if it would change nothing.
func (s *Survey) admitted(ctx context.Context, injector *inject.Injector, p *topology.Pod) *topology.Pod {
	whole, err := s.owners.Pod(ctx, p.Key())
	if err != nil {
		return nil
	}
	raw, _ := json.Marshal(whole) // An API type always encodes.
	response := injector.Handle(ctx, admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Namespace: p.Namespace, Object: runtime.RawExtension{Raw: raw},
	}})
	patch, err := jsonpatch.DecodePatch(response.Patch)
	if err == nil {
		raw, err = patch.Apply(raw)
	}
	var pod corev1.Pod
	if err != nil || json.Unmarshal(raw, &pod) != nil {
		return nil
	}
	return topology.TrimPod(&pod)
}

func asAdmitted(p, admitted *topology.Pod) *topology.Pod {
	if admitted == nil {
		return p
	}
	next := *p
	next.Sleep, next.Hold, next.Annotations = admitted.Sleep, admitted.Hold, maps.Clone(admitted.Annotations)
	next.SleepsByCommand = admitted.SleepsByCommand
	if len(next.Gates) == 0 {
		next.Gates = admitted.Gates
	}
	return &next
}
