// Package slice is the mutating webhook that shows a draining pod's endpoints as terminating, as the slice
// controller will once the pod is deleted. AWS Load Balancer Controller deregisters such an endpoint.
//
// It goes by the slice's own annotation, so every replica gives the same answer, and anybody may call it.
package slice

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Path is where the API server calls.
const Path = "/mutate-slice"

// terminating is serving too, so that a Service with no other endpoint still has this one to fall back on.
var terminating = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}

// Handle is the [admission.HandlerFunc] for updates of EndpointSlices. It never rejects one.
func Handle(_ context.Context, req admission.Request) admission.Response {
	var slice discoveryv1.EndpointSlice
	var old metav1.PartialObjectMetadata
	if json.Unmarshal(req.Object.Raw, &slice) != nil || json.Unmarshal(req.OldObject.Raw, &old) != nil {
		return admission.Allowed("")
	}
	pods := sets.New(topology.AskedMarks(slice.Annotations)...)
	if len(pods) == 0 || len(slice.Labels) == 0 {
		return admission.Allowed("")
	}

	var operations []jsonpatch.Operation
	// The slice controller keeps annotations, and drops each label that the Service lacks.
	if _, kept := slice.Labels[api.LabelDraining]; !kept {
		path := "/metadata/labels/" + strings.ReplaceAll(api.LabelDraining, "/", "~1")
		operations = append(operations, jsonpatch.NewOperation("add", path, old.Labels[api.LabelDraining]))
	}
	for i, e := range slice.Endpoints {
		if e.TargetRef != nil && pods.Has(e.TargetRef.UID) {
			operations = append(operations, jsonpatch.NewOperation("add", fmt.Sprintf("/endpoints/%d/conditions", i), terminating))
		}
	}
	return admission.Patched("", operations...)
}
