package app

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/informer"
	"github.com/podgate/podgate/internal/kube/secretpath"
	"github.com/podgate/podgate/internal/kube/topology"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

const (
	// lastPatience is how long a replica that stops for good lets drains end by themselves. With the
	// calls after it and the manager's own shutdown, it fits in the chart's grace period.
	lastPatience = 30 * time.Second
	lastCalls    = 10 * time.Second
)

func allow(context.Context, admission.Request) admission.Response { return admission.Allowed("") }

// addDrainWebhooks serves deletes and evictions, and returns the handler of the webhook that pauses rollouts.
func (p *process) addDrainWebhooks(mgr manager.Manager, server webhook.Server, sources *binding.Registry, stopping <-chan struct{}) (admission.HandlerFunc, error) {
	pass := &admission.Webhook{Handler: admission.HandlerFunc(allow)}
	if server.Register(drainhook.Path, pass); !p.opts.Drain {
		server.Register(drainhook.Path+"/", pass)
		return allow, nil
	}
	o := drainhook.Options{
		Sources: sources, Synced: p.informer.Synced, Cluster: drain.NewCluster(p.clients.typed), Outlook: &p.outlook, Metrics: p.metrics,
		Installation: p.opts.Namespace, Holds: p.opts.Holds, Timeout: p.opts.DrainTimeout, WriteRate: p.opts.Rates.Write, Stopping: stopping,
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
	deployments := informer.OfDeployments(p.store, p.clients.typed)
	return handler.Pause, errors.Join(
		mgr.Add(everyReplica(secret.Start)),
		mgr.Add(everyReplica(func(ctx context.Context) error { deployments.Run(ctx); return nil })),
	)
}

// retireDrain returns once the process may stop. If the drain's webhooks are gone by the time that
// told ends, as in a rollback, whatever runs next may know nothing of drains. So they are finished
// first, with rights that outlast the webhooks. A replica with the drain off does that at its start.
func (p *process) retireDrain(told, running context.Context) {
	if !p.opts.Drain && p.opts.DrainRole != "" && p.informer.AwaitSynced(told) == nil {
		p.finishDrains(told, p.opts.DrainTimeout)
	}
	select {
	case <-told.Done():
	case <-running.Done():
	}
	if p.opts.Drain && p.informer.Synced() {
		p.finishDrains(running, lastPatience)
	}
}

func (p *process) finishDrains(ctx context.Context, patience time.Duration) {
	log, scope := logr.FromContextOrDiscard(ctx), &binding.Scope{Store: p.store, Policy: p.opts.Policy}
	open := func() (pods []topology.Key) {
		for _, pod := range p.store.AllDrainingPods() {
			if scope.Serves(pod.Namespace) && drain.BelongsTo(pod, p.opts.Namespace, time.Now()) {
				pods = append(pods, pod.Key())
			}
		}
		return pods
	}
	installation := drain.Installation{Client: p.clients.typed, Configuration: p.opts.Certs.WebhookConfiguration, Role: p.opts.DrainRole}
	if len(open()) == 0 && installation.Role == "" || !installation.IsRetired(ctx) {
		return
	}
	log.Info("The drain's webhooks are gone, so the last drains are being finished", "pods", len(open()))
	_ = wait.PollUntilContextTimeout(ctx, time.Second/10, patience, true, func(context.Context) (bool, error) { return len(open()) == 0, nil })
	ctx, cancel := context.WithTimeout(ctx, lastCalls)
	defer cancel()
	err := drain.FinishAll(ctx, drain.NewCluster(p.clients.typed), open())
	if err == nil && installation.Role != "" && installation.IsRetired(ctx) {
		err = installation.DropRights(ctx)
	}
	if err != nil {
		log.Error(err, "Cannot finish the last drains and give up their rights; run podgate release --drains-only")
	}
}
