package app

import (
	"context"
	"time"

	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/feed"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed"
	"github.com/podgate/podgate/internal/managed/firewall"
	"github.com/podgate/podgate/internal/managed/inventory"
)

// provisioner is managed mode, as an [ingress.Provisioner] and a [manager.Runnable].
type provisioner struct {
	*managed.Provisioner
	*feed.Feed[topology.Key]
}

func newProvisioner(o *Options, w *World, scope *binding.Scope, groups *account.Groups, fresh func() bool) provisioner {
	changed := &feed.Feed[topology.Key]{}
	return provisioner{Feed: changed, Provisioner: managed.New(managed.Options{
		Scope: *scope, Installation: o.Namespace, EC2: newEC2(w),
		ELB:   w.Routes.Accesses[0].API.(inventory.API), //nolint:forcetypeassert // It is the SDK's client.
		Fresh: fresh, DriftInterval: o.DriftInterval, Linger: o.Hold, Changed: changed.Publish,
		GroupChanged: func(arn string) { groups.Refresh(binding.Ref{Group: arn}, time.Now()) },
	})}
}

func (p provisioner) Start(ctx context.Context) error {
	p.Run(logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithName("managed")))
	return nil
}

func newEC2(w *World) *firewall.EC2 {
	client := firewall.NewEC2(w.AWS)
	client.Around = func(ctx context.Context, action string, call func() error) error {
		if _, err := w.Routes.Accesses[0].Budget.Admit(ctx, throttle.Configure, ""); err != nil {
			return err
		}
		err := call()
		w.Metrics.Called(action, err)
		return err
	}
	return client
}
