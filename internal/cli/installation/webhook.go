package installation

import (
	"context"
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/cli/kube"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/secretpath"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

// WebhookName is that of the webhook that injects pods.
const WebhookName = "pod.podgate.io"

// Webhook is podgate's entry in a configuration.
type Webhook struct {
	admissionv1.MutatingWebhook
	Configuration string
	// Drain has the configuration's webhooks for deletes and evictions.
	Drain []admissionv1.MutatingWebhook
}

// LacksSecret reports whether the API server calls the drain at a path that starts none.
func (w *Webhook) LacksSecret() bool {
	return slices.ContainsFunc(w.Drain, func(hook admissionv1.MutatingWebhook) bool {
		return strings.HasSuffix(hook.Name, api.DrainWebhookSuffix) && path.Dir(secretpath.PathOf(&hook.ClientConfig)) != drainhook.Path
	})
}

// readWebhook also settles whether there is a drain. A release from before it has no flag that says so.
func (i *Installation) readWebhook(ctx context.Context, client *kube.Client) {
	list, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if i.WebhookUnread = err; err != nil {
		return
	}
	for c := range list.Items {
		name, hooks := list.Items[c].Name, list.Items[c].Webhooks
		for _, hook := range hooks {
			// One that is called by URL, as outside a cluster, can be told only by its name.
			if svc := hook.ClientConfig.Service; hook.Name == WebhookName && (svc != nil && svc.Namespace == i.Namespace || svc == nil && (name == api.Name || name == i.Namespace)) {
				i.Webhook = &Webhook{hook, name, slices.DeleteFunc(slices.Clone(hooks), func(h admissionv1.MutatingWebhook) bool { return !drain.IsWebhook(h) })}
			}
		}
	}
	if i.Drain && i.Webhook != nil && len(i.Webhook.Drain) == 0 {
		i.Drain, i.DrainMissing = false, true
	}
}
