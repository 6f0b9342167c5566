package app

import (
	"context"
	"errors"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/podgate/podgate/internal/creation"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/informer"
	"github.com/podgate/podgate/internal/kube/topology"
)

// trackCreations returns nil with the drain off, since nothing would then cover a pod with no hold.
func (p *process) trackCreations(mgr manager.Manager) (*creation.Tracker, error) {
	if !p.opts.Drain {
		return nil, nil
	}
	cluster := drain.NewCluster(p.clients.typed)
	tracker := creation.New(creation.Options{
		Client: p.clients.typed, Store: p.store, Clock: clock.RealClock{},
		WakePod: func(ctx context.Context, pod topology.Key) error { return drain.Wake(ctx, cluster, pod) },
	})
	quotas := informer.OfQuotas(p.store, p.clients.typed)
	return tracker, errors.Join(
		mgr.Add(everyReplica(tracker.Start)),
		mgr.Add(everyReplica(func(ctx context.Context) error { quotas.Run(ctx); return nil })),
	)
}
