package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab/controlplane"
	"github.com/podgate/podgate/test/lab/tool"
)

func generated(file string) ([]*unstructured.Unstructured, error) {
	root, err := tool.Root()
	if err != nil {
		return nil, err
	}
	manifests, err := os.ReadFile(filepath.Join(root, "config", file))
	if err != nil {
		return nil, err
	}
	return controlplane.Decode(manifests)
}

// grantRBAC binds the generated roles, and nothing else, to podgate's account.
func (p *Podgate) grantRBAC(ctx context.Context, _ PodgateOptions) error {
	roles, err := generated("rbac/role.yaml")
	if err != nil {
		return err
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: p.Namespace, Name: p.Account.Name}}
	for _, role := range roles {
		if role.GetKind() == "ClusterRole" {
			if err := p.rename(role); err != nil {
				return err
			}
		}
		ref := rbacv1.RoleRef{Kind: role.GetKind(), Name: role.GetName()}
		var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}, RoleRef: ref, Subjects: subjects}
		if role.GetKind() == "Role" {
			role.SetNamespace(p.Namespace)
			binding = &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: ref.Name}, RoleRef: ref, Subjects: subjects}
		}
		if err := errors.Join(client.IgnoreAlreadyExists(p.lab.Create(ctx, role)), p.lab.Create(ctx, binding)); err != nil {
			return err
		}
	}
	// The authorizer learns of bindings by watch. One permission from each role shows that it has.
	return Eventually(ctx, func() error {
		return errors.Join(
			p.may(ctx, authorizationv1.ResourceAttributes{Verb: "watch", Resource: "pods"}),
			p.may(ctx, authorizationv1.ResourceAttributes{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: p.Namespace}),
		)
	})
}

// rename gives the ClusterRole, and the webhook configuration in its rules, this installation's name.
func (p *Podgate) rename(object *unstructured.Unstructured) (err error) {
	var role rbacv1.ClusterRole
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role); err != nil {
		return err
	}
	role.Name = p.Namespace
	for i := range role.Rules {
		if rule := &role.Rules[i]; slices.Contains(rule.Resources, "mutatingwebhookconfigurations") {
			rule.ResourceNames = []string{p.Namespace}
		}
	}
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&role)
	return err
}

func (p *Podgate) may(ctx context.Context, action authorizationv1.ResourceAttributes) error {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: p.Account.User(), ResourceAttributes: &action}}
	if err := p.lab.Client.Create(ctx, review); err != nil || review.Status.Allowed {
		return err
	}
	return fmt.Errorf("config/rbac/role.yaml does not let podgate %s %s", action.Verb, action.Resource)
}

// installWebhook applies the generated configuration, under the name of podgate's namespace, with
// a URL for its Service and only for this lab's namespaces.
func (p *Podgate) installWebhook(ctx context.Context, options PodgateOptions) error {
	objects, err := generated("webhook/manifests.yaml")
	if err != nil {
		return err
	}
	if len(objects) != 1 {
		return fmt.Errorf("config/webhook/manifests.yaml has %d objects, and the lab expects one", len(objects))
	}
	config := &admissionv1.MutatingWebhookConfiguration{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, config); err != nil {
		return err
	}
	address, err := p.serviceAddress(ctx)
	if err != nil {
		return err
	}
	config.Name = p.Namespace
	if slices.Contains(options.Flags, "--drain=false") {
		config.Webhooks = slices.DeleteFunc(config.Webhooks, isDrains) // As the chart leaves them out.
	}
	for i := range config.Webhooks {
		hook := &config.Webhooks[i]
		hook.ClientConfig = admissionv1.WebhookClientConfig{URL: ptr.To("https://" + address + *hook.ClientConfig.Service.Path), CABundle: p.CA}
		hook.NamespaceSelector = metav1.CloneSelectorAndAddLabel(ptr.To(ptr.Deref(hook.NamespaceSelector, metav1.LabelSelector{})), OwnerLabel, p.lab.Name)
		if options.FailClosed && !isDrains(*hook) {
			hook.FailurePolicy = ptr.To(admissionv1.Fail)
		}
	}
	p.lab.closers = append(p.lab.closers, func() { _ = p.lab.Client.Delete(context.WithoutCancel(ctx), config) })
	return p.lab.Create(ctx, config)
}

func isDrains(hook admissionv1.MutatingWebhook) bool { return hook.Name != "pod.podgate.io" }

// Configuration reads the installation's webhook configuration.
func (p *Podgate) Configuration(ctx context.Context) (*admissionv1.MutatingWebhookConfiguration, error) {
	config := &admissionv1.MutatingWebhookConfiguration{}
	return config, p.lab.Client.Get(ctx, client.ObjectKey{Name: p.Namespace}, config)
}

// RemoveDrainWebhooks does to the configuration what turning the drain off does, or a rollback to a
// release without it.
func (p *Podgate) RemoveDrainWebhooks(ctx context.Context) error {
	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}}
	return p.lab.Edit(ctx, config, func() { config.Webhooks = slices.DeleteFunc(config.Webhooks, isDrains) })
}

// awaitSecret waits until podgate has added its secret to the drain's paths, if it has a drain.
func (p *Podgate) awaitSecret(ctx context.Context) error {
	return Eventually(ctx, func() error {
		metrics, err := p.Metrics(ctx)
		if err != nil || metrics.Sum("podgate_drain_enabled") == 0 {
			return err
		}
		config, err := p.Configuration(ctx)
		if err == nil && slices.ContainsFunc(config.Webhooks, func(hook admissionv1.MutatingWebhook) bool {
			return strings.HasSuffix(*hook.ClientConfig.URL, "/drain-pod")
		}) {
			err = errors.New("the drain's webhooks have no secret")
		}
		return err
	})
}

func (p *Podgate) serviceAddress(ctx context.Context) (string, error) {
	if len(p.Replicas) == 1 {
		return p.WebhookAddress, nil
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.lab.closers = append(p.lab.closers, cancel)
	f, err := startFront(ctx, p.Replicas)
	if err != nil {
		return "", err
	}
	return f.listener.Addr().String(), nil
}

// awaitWebhook makes dry runs, in a namespace of its own, until one comes back with the gate.
func (p *Podgate) awaitWebhook(ctx context.Context) error {
	if err := p.awaitSecret(ctx); err != nil {
		return err
	}
	namespace, err := p.lab.NewNamespace(ctx, "canary", OptedIn())
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return Eventually(ctx, func() error {
		pod := Pod(namespace, "canary")
		if err := p.lab.Client.Create(ctx, pod, client.DryRunAll); err != nil || HasGate(pod, Gate) {
			return err
		}
		return fmt.Errorf("the webhook adds no gate; podgate's log ends:\n%s", p.Process().Tail(15))
	})
}
