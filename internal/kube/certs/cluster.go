package certs

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	admissionapply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	certutil "k8s.io/client-go/util/cert"
)

// cluster reads and writes the two objects that the keeper needs. It watches
// each by name, which is all that RBAC allows.
type cluster struct {
	options   Options
	core      *coreclient.CoreV1Client
	admission *admissionclient.AdmissionregistrationV1Client

	secrets, configurations cache.Store
}

func newCluster(cfg *rest.Config, o Options) (*cluster, error) {
	core, err := coreclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	admission, err := admissionclient.NewForConfig(cfg)
	return &cluster{options: o, core: core, admission: admission}, err
}

// watch returns once both objects are read, or the context has ended.
func (c *cluster) watch(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{}, 1)
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	start := func(client cache.Getter, resource, namespace, name string, kind runtime.Object) cache.Store {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client, resource, namespace, fields.OneTermEqualSelector("metadata.name", name)),
			ObjectType:    kind,
			Handler:       cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }},
		})
		go informer.RunWithContext(ctx)
		cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
		return store
	}
	c.secrets = start(c.core.RESTClient(), "secrets", c.options.Namespace, SecretName, &corev1.Secret{})
	c.configurations = start(c.admission.RESTClient(), "mutatingwebhookconfigurations", "",
		c.options.WebhookConfiguration, &admissionv1.MutatingWebhookConfiguration{})
	return changed
}

func (c *cluster) secret() *corev1.Secret { return only[corev1.Secret](c.secrets) }

func (c *cluster) configuration() *admissionv1.MutatingWebhookConfiguration {
	return only[admissionv1.MutatingWebhookConfiguration](c.configurations)
}

func only[T any](store cache.Store) *T {
	for _, item := range store.List() {
		if obj, ok := item.(*T); ok {
			return obj
		}
	}
	return nil
}

// storeCA replaces the Secret as it was read, or creates it. A new Secret
// belongs to the webhook configuration, so that uninstalling removes the key.
func (c *cluster) storeCA(ctx context.Context, old *corev1.Secret, data map[string][]byte, owner metav1.Object) (err error) {
	secrets := c.core.Secrets(c.options.Namespace)
	if old != nil {
		secret := old.DeepCopy()
		secret.Data = data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	} else {
		_, err = secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: SecretName, OwnerReferences: []metav1.OwnerReference{{
				APIVersion: admissionv1.SchemeGroupVersion.String(),
				Kind:       "MutatingWebhookConfiguration",
				Name:       owner.GetName(),
				UID:        owner.GetUID(),
			}}},
			Type: corev1.SecretTypeTLS,
			Data: data,
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s: %w", c.options.Namespace, SecretName, err)
	}
	logr.FromContextOrDiscard(ctx).Info("Made a new webhook CA", "secret", SecretName)
	return nil
}

// publish sets every webhook's caBundle, and no other field, unless the
// configuration has changed since it was read.
func (c *cluster) publish(ctx context.Context, config *admissionv1.MutatingWebhookConfiguration, bundle []*x509.Certificate) error {
	encoded, err := certutil.EncodeCertificates(bundle...)
	if err != nil {
		return err
	}
	change := admissionapply.MutatingWebhookConfiguration(config.Name).WithResourceVersion(config.ResourceVersion)
	for _, hook := range config.Webhooks {
		change.WithWebhooks(admissionapply.MutatingWebhook().WithName(hook.Name).
			WithClientConfig(admissionapply.WebhookClientConfig().WithCABundle(encoded...)))
	}
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if _, err := c.admission.MutatingWebhookConfigurations().Patch(ctx, config.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("writing the caBundle of MutatingWebhookConfiguration %s: %w", config.Name, err)
	}
	logr.FromContextOrDiscard(ctx).Info("Published the webhook's caBundle", "authorities", len(bundle))
	return nil
}
