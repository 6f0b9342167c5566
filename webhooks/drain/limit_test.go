package drain_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

// hanging is an API server that answers no read of a pod.
type hanging struct {
	drain.Cluster
	reads atomic.Int32
}

func (h *hanging) Pod(ctx context.Context, _ topology.Key) (*corev1.Pod, error) {
	h.reads.Add(1)
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestEvictionsThatWouldOutlastTheWebhookAreToldToAskAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const evictions, room = 20, 8
		s, slow, refused := newServer(), &hanging{}, atomic.Int32{}
		ctx, cancel := context.WithCancel(t.Context())
		s.Cluster = slow
		var pods []*corev1.Pod
		for i := range evictions {
			pods = append(pods, s.app(fmt.Sprint("app", i), 0))
		}
		for _, pod := range pods {
			go func() {
				if r := s.Handle(ctx, evicting(pod, nil)); !r.Allowed && r.Result.Code == http.StatusTooManyRequests {
					refused.Add(1)
				}
			}()
		}
		time.Sleep(5 * time.Second)
		if slow.reads.Load() != room || refused.Load() != evictions-room {
			t.Errorf("%d drains were begun, and %d evictions refused", slow.reads.Load(), refused.Load())
		}
		cancel()
		synctest.Wait()
		s.Cluster = s
		if !s.Handle(t.Context(), evicting(pods[0], nil)).Allowed || !s.cache.Pods.Get(pods[0].Namespace, pods[0].Name).Draining() {
			t.Error("no drain starts once there is room again")
		}
	})
}
