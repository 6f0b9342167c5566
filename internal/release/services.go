package release

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/informer"
)

// releaseServices drops the finalizer from the Services in scope. One that an installation has claimed
// under its class is in scope only for that class.
func (r *releaser) releaseServices(ctx context.Context) error {
	var services []types.NamespacedName
	err := informer.Each(ctx, r.client.CoreV1().Services("").List, func(svc *corev1.Service) {
		class := svc.Annotations[api.AnnotationClaimedClass]
		inClass := class == "" || len(r.IngressClasses) == 0 || r.selectsNamespaces() || slices.Contains(r.IngressClasses, class)
		if slices.Contains(svc.Finalizers, api.Finalizer) && r.inScope(svc) && inClass {
			services = append(services, types.NamespacedName{Namespace: svc.Namespace, Name: svc.Name})
		}
	})
	for _, svc := range services {
		drop := func() error {
			_, err := r.client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name,
				types.StrategicMergePatchType, []byte(dropFinalizer), metav1.PatchOptions{FieldManager: api.Name})
			return err
		}
		if r.change("service/"+svc.Name, svc.Namespace, "finalizer dropped", drop) {
			r.services++
		}
	}
	return err
}
