package ingress

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// cleanupLimit is how long the finalizer waits for AWS. The ledger carries on after it, so that a
// refusal cannot wedge a namespace.
const cleanupLimit = 30 * time.Second

// patch is a strategic merge patch that applies only to the version that was looked at.
type patch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		AddFinalizers   []string           `json:"finalizers,omitempty"`
		DropFinalizers  []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	} `json:"metadata"`
	Status *status `json:"status,omitempty"`
}

func (r *Reconciler) apply(ctx context.Context, ing *topology.Ingress, p *patch, subresources ...string) error {
	p.Metadata.UID, p.Metadata.ResourceVersion = ing.UID, ing.ResourceVersion
	body, err := json.Marshal(p)
	if err == nil {
		_, err = r.client(ing.Namespace).Patch(ctx, ing.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: api.Name}, subresources...)
	}
	return err
}

func (r *Reconciler) addFinalizer(ctx context.Context, ing *topology.Ingress) error {
	var p patch
	p.Metadata.AddFinalizers = []string{api.Finalizer}
	p.Metadata.Annotations = map[string]*string{api.AnnotationClaimedClass: &ing.ClassName}
	return r.apply(ctx, ing, &p)
}

// hasOurFinalizer tells our finalizer from another installation's, which has the same name.
func (r *Reconciler) hasOurFinalizer(ing *topology.Ingress) bool {
	claimed, found := ing.Annotations[api.AnnotationClaimedClass]
	return ing.Finalized && r.Sources.Serves(ing.Namespace) && (!found || r.Sources.ServesClass(claimed))
}

// finalize drops the finalizer of an Ingress that is deleted or has left our class, once its garbage
// is gone or the time is up.
func (r *Reconciler) finalize(ctx context.Context, ing *topology.Ingress, plan *binding.Plan) (time.Duration, error) {
	m := r.memory.At(ing.Key())
	if m.leavingSince.IsZero() {
		m.leavingSince = time.Now()
	}
	cleaning := r.Cleaning(plan)
	if left := cleanupLimit - time.Since(m.leavingSince); cleaning && left > 0 {
		return left, nil
	}
	if !ing.Deleting() && len(ing.Hostnames) > 0 && slices.Equal(ing.Hostnames, m.hostnames) {
		return 0, r.setHostnames(ctx, ing, nil)
	}
	var p patch
	p.Metadata.DropFinalizers = []string{api.Finalizer}
	p.Metadata.Annotations = map[string]*string{api.AnnotationClaimedClass: nil}
	err := r.apply(ctx, ing, &p)
	if err == nil && cleaning {
		r.Events.Warn(event.Ingress(&ing.Meta), *problem.New(api.ReasonCleanupDeferred, "AWS has not let podgate remove everything of this Ingress yet").
			WithFix("podgate keeps trying in the background; its log has the cause"))
	}
	return 0, err
}
