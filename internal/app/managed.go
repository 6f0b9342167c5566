package app

import (
	"context"
	"time"

	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed"
	"github.com/podgate/podgate/internal/managed/firewall"
	"github.com/podgate/podgate/internal/managed/inventory"
)

// provision sets the resolver's Provisioner, and returns what runs it.
func (t *term) provision() func(context.Context) error {
	elb := t.accounts.Home().API.(inventory.API) //nolint:forcetypeassert // It is the SDK's client.
	provisioner := managed.New(managed.Options{
		Scope: t.resolver.Scope, Installation: t.opts.Namespace, ELB: elb, EC2: t.ec2(),
		Fresh: t.fresh, DriftInterval: t.opts.DriftInterval, Linger: t.opts.Hold,
		Changed:      func(key topology.Key) { t.watcher.PlanChanged(binding.Source{Kind: binding.KindIngress, Key: key}) },
		GroupChanged: func(arn string) { t.accounts.Refresh(binding.Ref{Group: arn}, time.Now()) },
	})
	t.resolver.Provisioner = provisioner
	return func(ctx context.Context) error {
		provisioner.Run(logr.NewContext(ctx, t.log.WithName("managed")))
		return nil
	}
}

func (t *term) ec2() *firewall.EC2 {
	client := firewall.NewEC2(t.AWS)
	client.Around = func(ctx context.Context, action string, call func() error) error {
		if _, err := t.accounts.Home().Budget.Admit(ctx, throttle.Configure, ""); err != nil {
			return err
		}
		err := call()
		t.Metrics.Called(action, err)
		return err
	}
	return client
}
