package protection

import (
	"slices"

	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/problem"
)

// replicas is how many pods the workload has in the smallest of the sample's Services.
func (s *Sample) replicas() int { return s.Owner.Replicas - s.Outside }

// evictedInTurn holds for a DaemonSet, whose pods the drain of a node leaves alone.
func (s *Sample) evictedInTurn() bool { return s.Leaving.Workload.Kind == drain.KindDaemonSet }

// aTargetRemains asks whether some pod stays, or starts first, whichever pods leave.
func (j judgement) aTargetRemains(way Way) Answer {
	switch {
	case way == ScaleDown:
		return safe
	case j.Owner.Unread != nil:
		return unread("its controller or its volumes", j.Owner.Unread)
	case way == Rollout && j.Leaving.Workload.Kind != "":
		return j.remainsInRollout()
	}
	return j.remainsInEviction()
}

func (j judgement) remainsInRollout() Answer {
	w := &j.Leaving.Workload
	switch {
	case w.Recreate:
		return No(problem.New(ReasonStrategy, "its Deployment stops every pod before it starts a new one, so each rollout is an outage").WithFix("use the strategy RollingUpdate"))
	case j.Owner.Keeps > j.Outside:
		return safe
	case j.Outside == 0 && j.awaitsSuccessor(Rollout):
		return j.successorFits()
	case j.replicas() <= 1 && !w.Surges:
		return j.oneReplica()
	case w.Heir == nil && !slices.Contains([]string{drain.KindStatefulSet, drain.KindDaemonSet}, w.Kind):
		return CannotTell(problem.New(ReasonCannotBeJudged, "podgate does not know how many pods a %s replaces at a time", w.Kind).WithFix("try it with podgate verify"))
	}
	return No(problem.New(ReasonStrategy, "its rollout may stop all the pods behind a Service at once").WithFix("lower maxUnavailable"))
}

func (j judgement) remainsInEviction() Answer {
	switch several := j.replicas() > 1; {
	case several && (j.evictedInTurn() || j.Budget.Keeps > j.Outside):
		return safe
	case j.Outside == 0 && j.awaitsSuccessor(Eviction):
		return j.successorFits()
	case !j.ToPods:
		return safe // What is unknown of node targets has been said.
	case !several:
		return j.oneReplica()
	case j.Budget.Unread != nil:
		return unread("its disruption budgets", j.Budget.Unread)
	}
	return No(problem.New(ReasonNoBudget, "no disruption budget keeps one of its pods, so the drain of their nodes may evict them all at once").
		WithFix("add a PodDisruptionBudget with maxUnavailable: 1 that selects only its pods"))
}

// successorFits is for a last target that the drain keeps until its successor is healthy.
func (j judgement) successorFits() Answer {
	if j.Owner.Unshared {
		return CannotTell(problem.New(ReasonOneReplica, "its last pod waits for a successor, for which a host port or anti-affinity may leave no node").
			WithFix("run two replicas with a PodDisruptionBudget, and a maxUnavailable that keeps one"))
	}
	return safe
}

func (j judgement) oneReplica() Answer {
	p := problem.New(ReasonOneReplica, "it is the last target, and no successor can start before it has gone")
	if w := &j.Leaving.Workload; w.Surges && !w.SingleWriter && !j.Leaving.Enabled && j.optIn() != "" {
		return No(p.WithFix("run a second replica, or %s", j.optIn()))
	}
	if j.Outside > 0 {
		return No(p.WithFix("have the Service select several of its pods"))
	}
	return No(p.WithFix("run a second replica"))
}

func (j judgement) selectorStays(way Way) Answer {
	if flips := drain.FlipBesideLBC(&j.Leaving); way == Rollout && flips != nil {
		flips.Reason = ReasonSelectorFlips
		return No(flips)
	}
	return safe
}
