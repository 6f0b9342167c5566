package drain

import (
	"context"
	"sync/atomic"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podgate/podgate/internal/drain"
)

// policyAge is how long one list of NetworkPolicies serves, so that a node's drains share it.
const policyAge = 2 * time.Second

// sharedPolicies is a Cluster that remembers its last list of NetworkPolicies.
type sharedPolicies struct {
	drain.Cluster
	last atomic.Pointer[policyList]
}

type policyList struct {
	items []networkingv1.NetworkPolicy
	at    time.Time
}

func (c *sharedPolicies) NetworkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error) {
	if last := c.last.Load(); last != nil && time.Since(last.at) < policyAge {
		return last.items, nil
	}
	began := time.Now()
	items, err := c.Cluster.NetworkPolicies(ctx)
	if err == nil {
		c.last.Store(&policyList{items, began})
	}
	return items, err
}

// labelsToRemove is for groups whose targets another controller registers. It deregisters only a pod
// that has left the Service.
func (p *pass) labelsToRemove(ctx context.Context) (removed map[string]string, possible bool, err error) {
	var services []labels.Set
	for i := range p.bindings {
		if b := &p.bindings[i]; b.Observed && b.Service != nil {
			services = append(services, b.Service.Selector)
		}
	}
	if len(services) == 0 {
		return nil, true, nil
	}
	pod, err := p.Cluster.Pod(ctx, p.pod.Key())
	if err != nil {
		return nil, false, err
	}
	if removed, possible, err = drain.LeaveServices(ctx, p.Cluster, p.Sources.Store, pod, p.next.Parted, services); !possible {
		return nil, false, err
	}
	// An admission policy may insist on a label, and would keep the pod until the timeout for nothing.
	trial := p.next
	trial.Removed = removed
	err = drain.Write(ctx, p.Cluster, p.pod, &trial, metav1.DryRunAll)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return nil, false, nil
	}
	return removed, true, err
}
