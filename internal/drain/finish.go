package drain

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Finish deletes a draining pod now, for when no controller will. Its budget has already done
// without it. It does nothing to a pod of that name which has no drain.
func Finish(ctx context.Context, cluster Cluster, key topology.Key) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(onConflict, func() error {
		pod, err := cluster.Pod(ctx, key)
		if err != nil {
			return err
		}
		p := topology.TrimPod(pod)
		if !p.Draining() {
			return nil
		}
		if p.Drain.Phase != api.DrainDone {
			// The webhooks may still be there, and are not asked about a pod that is done.
			if err := Write(ctx, cluster, p, new(EndEarly(*p.Drain, time.Now()))); err != nil {
				return err
			}
		}
		return Delete(ctx, cluster, key, p.Drain)
	}))
}

// FinishAll is Finish for several pods at a time. One's failure does not stop the others.
func FinishAll(ctx context.Context, cluster Cluster, pods []topology.Key) error {
	const atOnce = 16
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, key := range pods {
		group.Go(func() error { return Finish(ctx, cluster, key) })
	}
	return group.Wait()
}
