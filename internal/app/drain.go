package app

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/informer"
	"github.com/podgate/podgate/internal/kube/secretpath"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

const pausePath = "/pause-rollout"

func allow(context.Context, admission.Request) admission.Response { return admission.Allowed("") }

// addDrainWebhooks serves deletes and evictions, and the webhook that pauses rollouts.
func (p *process) addDrainWebhooks(mgr manager.Manager, server webhook.Server, sources *binding.Registry) error {
	pass := &admission.Webhook{Handler: admission.HandlerFunc(allow)}
	if server.Register(drainhook.Path, pass); !p.opts.Drain {
		server.Register(drainhook.Path+"/", pass)
		server.Register(pausePath, pass)
		return nil
	}
	o := drainhook.Options{
		Sources: sources, Synced: p.informer.Synced, Cluster: drain.NewCluster(p.clients.typed), Outlook: &p.outlook, Metrics: p.metrics,
		Installation: p.opts.Namespace, Holds: p.opts.Holds, Timeout: p.opts.DrainTimeout, WriteRate: p.opts.Rates.Write,
	}
	if p.opts.LeaderElect {
		o.OtherReplicas = 1
	}
	p.metrics.DrainEnabled()
	handler := drainhook.New(o)
	secret := &secretpath.Keeper{
		Client: p.clients.typed.AdmissionregistrationV1(), Configuration: p.opts.Certs.WebhookConfiguration, Suffix: api.DrainWebhookSuffix, Path: drainhook.Path,
	}
	server.Register(drainhook.Path+"/", secret.Guard(&admission.Webhook{Handler: handler}, pass))
	server.Register(pausePath, &admission.Webhook{Handler: admission.HandlerFunc(handler.Pause)})
	deployments := informer.OfDeployments(p.store, p.clients.typed)
	return errors.Join(
		mgr.Add(everyReplica(secret.Start)),
		mgr.Add(everyReplica(func(ctx context.Context) error { deployments.Run(ctx); return nil })),
	)
}
