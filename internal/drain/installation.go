package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/internal/api"
)

// checkTimeout keeps an API server that does not answer from delaying a replica's shutdown.
const checkTimeout = 2 * time.Second

// Installation is the drain's part of one: its webhooks, and its rights. Helm keeps the rights when
// it removes the webhooks, so that the drains that have begun can still be finished.
type Installation struct {
	Client kubernetes.Interface
	// Configuration names the MutatingWebhookConfiguration, and Role both a ClusterRole and its binding.
	Configuration, Role string
}

// IsWebhook reports whether a webhook is one of the drain's.
func IsWebhook(hook admissionv1.MutatingWebhook) bool {
	return strings.HasSuffix(hook.Name, api.DrainWebhookSuffix) || hook.Name == api.PauseWebhook
}

// IsRetired reports whether the drain's webhooks are surely gone, and its rights are not.
func (i *Installation) IsRetired(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	review, err := i.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "delete", Resource: "pods"}},
	}, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return false
	}
	list, err := i.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + i.Configuration})
	return err == nil && (len(list.Items) == 0 || !slices.ContainsFunc(list.Items[0].Webhooks, IsWebhook))
}

// DropRights deletes the binding. It could then not delete the role, so it first has the binding own it.
func (i *Installation) DropRights(ctx context.Context) error {
	rbac := i.Client.RbacV1()
	binding, err := rbac.ClusterRoleBindings().Get(ctx, i.Role, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":"ClusterRoleBinding","name":%q,"uid":%q}]}}`,
		rbacv1.SchemeGroupVersion, binding.Name, binding.UID)
	if _, err := rbac.ClusterRoles().Patch(ctx, i.Role, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: api.Name}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(rbac.ClusterRoleBindings().Delete(ctx, i.Role, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &binding.UID}}))
}
