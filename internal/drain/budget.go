package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/podgate/podgate/internal/kube/topology"
)

// A deregistered pod is still Ready, so a budget would go on counting it as healthy. An entry in
// status.disruptedPods stops that, as it does for the API server's own evictions. An entry lapses two
// minutes after its time. Ours have the drain's deadline, so that they outlast any outage of podgate.

// ErrSeveralBudgets means that the API server refuses the eviction by itself.
var ErrSeveralBudgets = errors.New("more than one disruption budget selects the pod")

// BudgetError says that a budget allows no disruption now.
type BudgetError struct{ Budget *policyv1.PodDisruptionBudget }

func (e *BudgetError) Error() string {
	s := &e.Budget.Status
	return fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", e.Budget.Name, s.DesiredHealthy, s.CurrentHealthy)
}

var onConflict = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

// Reserve takes one disruption for an eviction from the pod's budget, if it has one. The write is
// conditional on what was read, so no two requests get the same. It calls ready first, which may veto.
func Reserve(ctx context.Context, cluster Cluster, p *topology.Pod, until time.Time, ready func() error) (reserved bool, err error) {
	err = retry.RetryOnConflict(onConflict, func() error {
		budgets, err := budgetsOf(ctx, cluster, p)
		switch {
		case err != nil || len(budgets) == 0:
			return err
		case len(budgets) > 1:
			return ErrSeveralBudgets
		}
		budget := &budgets[0]
		allows := budget.Status.DisruptionsAllowed > 0 && budget.Status.ObservedGeneration >= budget.Generation
		if !allows && !isCounted(budget, p, until) && !isFreeToGo(budget, p) {
			return &BudgetError{budget}
		}
		if err := ready(); err != nil {
			return err
		}
		err = enter(ctx, cluster, budget, p, until)
		reserved = !apierrors.IsConflict(err) // After any other error it may have been written.
		return err
	})
	return reserved, err
}

// isFreeToGo is the API server's rule for a pod that is not Ready, and so costs its budget nothing.
func isFreeToGo(budget *policyv1.PodDisruptionBudget, p *topology.Pod) bool {
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	s := &budget.Status
	return !p.Ready && (always || s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy)
}

// Disrupt has every budget count a pod as gone, whatever it allows. That is what a delete does.
func Disrupt(ctx context.Context, cluster Cluster, p *topology.Pod, until time.Time) error {
	return eachBudget(ctx, cluster, p, func(budget *policyv1.PodDisruptionBudget) error {
		if isReserved(budget, p, until) {
			return nil
		}
		return enter(ctx, cluster, budget, p, until)
	})
}

// ShortenReservation is for a pod that is about to be deleted. Entries go by name, and one that the
// disruption controller misses would count against a StatefulSet's next pod until the deadline.
func ShortenReservation(ctx context.Context, cluster Cluster, p *topology.Pod) error {
	if p.Drain.Parted {
		return nil
	}
	return eachBudget(ctx, cluster, Before(p), func(budget *policyv1.PodDisruptionBudget) error {
		if _, found := budget.Status.DisruptedPods[p.Name]; !found {
			return nil
		}
		budget.Status.DisruptedPods[p.Name] = metav1.Now()
		return cluster.UpdateBudget(ctx, budget)
	})
}

// Unreserve gives a reservation back. The disruption controller then counts again.
func Unreserve(ctx context.Context, cluster Cluster, p *topology.Pod) error {
	return eachBudget(ctx, cluster, p, func(budget *policyv1.PodDisruptionBudget) error {
		delete(budget.Status.DisruptedPods, p.Name)
		return cluster.UpdateBudget(ctx, budget)
	})
}

func eachBudget(ctx context.Context, cluster Cluster, p *topology.Pod, change func(*policyv1.PodDisruptionBudget) error) error {
	return retry.RetryOnConflict(onConflict, func() error {
		budgets, err := budgetsOf(ctx, cluster, p)
		for i := 0; err == nil && i < len(budgets); i++ {
			err = change(&budgets[i])
		}
		return err
	})
}

func budgetsOf(ctx context.Context, cluster Cluster, p *topology.Pod) ([]policyv1.PodDisruptionBudget, error) {
	budgets, err := cluster.Budgets(ctx, p.Namespace)
	return slices.DeleteFunc(budgets, func(b policyv1.PodDisruptionBudget) bool { return !selectorOf(b.Spec.Selector).Matches(p.Labels) }), err
}

// isReserved reports whether the budget already does without the pod, and will until about then.
func isReserved(budget *policyv1.PodDisruptionBudget, p *topology.Pod, until time.Time) bool {
	at, found := budget.Status.DisruptedPods[p.Name]
	return found && until.Sub(at.Time) < time.Minute
}

// isCounted also holds for the entry that a failed start left, which would otherwise keep its own pod
// from being evicted until it lapsed.
func isCounted(budget *policyv1.PodDisruptionBudget, p *topology.Pod, until time.Time) bool {
	return isReserved(budget, p, until) || budget.Status.DisruptedPods[p.Name].After(time.Now())
}

func enter(ctx context.Context, cluster Cluster, budget *policyv1.PodDisruptionBudget, p *topology.Pod, until time.Time) error {
	s := &budget.Status
	if !isCounted(budget, p, until) {
		s.DisruptionsAllowed = max(0, s.DisruptionsAllowed-1)
	}
	if s.DisruptedPods == nil {
		s.DisruptedPods = map[string]metav1.Time{}
	}
	s.DisruptedPods[p.Name] = metav1.NewTime(until)
	return cluster.UpdateBudget(ctx, budget)
}
