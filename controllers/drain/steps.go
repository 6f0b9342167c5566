package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
)

const (
	// turnPatience is how long a drain lets others go first. New gates could otherwise starve it.
	turnPatience = time.Minute
	// handoverPatience is as long as a superseded target waits for a successor.
	handoverPatience = time.Minute
)

func (p *pass) in(phase api.DrainPhase) bool { return p.next.Phase == phase }

func (p *pass) end(outcome api.DrainOutcome) { p.next = drain.End(p.next, outcome, time.Now()) }

func (p *pass) deadline() time.Time {
	return slices.MinFunc([]time.Time{p.next.Deadline, p.next.Asked.Add(p.Timeout)}, time.Time.Compare)
}

func (p *pass) endIfOverdue(context.Context) (time.Duration, error) {
	if !p.in(api.DrainDone) && !time.Now().Before(p.deadline()) {
		p.next = drain.EndOverdue(p.next, p.deadline(), time.Now())
	}
	return 0, nil
}

// awaitFreshCache keeps a new leader from taking a binding that it has yet to see for none.
func (p *pass) awaitFreshCache(context.Context) (time.Duration, error) {
	if len(p.bindings) == 0 && !p.in(api.DrainDone) && !p.Fresh() {
		return lookAgain, nil
	}
	return 0, nil
}

// endIfNoTarget is for a pod that has stopped, and for one that the webhook, which knows no target
// groups, took for a target.
func (p *pass) endIfNoTarget(context.Context) (time.Duration, error) {
	neverTarget := p.in(api.DrainWaiting) && len(p.bindings) == 0 && len(p.Targets.GroupsOf(p.pod.Owner)) == 0
	// After a handover the load balancer may still be sending to the pod.
	if neverTarget && (!p.next.Handover || p.next.WaitSeconds == 0) || p.pod.Finished && !p.in(api.DrainDone) {
		p.end(api.OutcomeNoTarget)
	}
	return 0, nil
}

// countAgainstBudgets does for a delete what the webhook has done for an eviction, and makes sure of that.
func (p *pass) countAgainstBudgets(ctx context.Context) (time.Duration, error) {
	if !p.in(api.DrainWaiting) || p.counted {
		return 0, nil
	}
	err := drain.Disrupt(ctx, p.Cluster, p.pod, p.deadline())
	p.counted = err == nil
	return 0, err
}

// awaitHandover leaves the pod in the groups that no longer select it. It is taken out of those as
// soon as they have a healthy successor.
func (p *pass) awaitHandover(context.Context) (time.Duration, error) {
	if !p.in(api.DrainWaiting) || !p.next.Handover || time.Since(p.next.Asked) >= handoverPatience {
		return 0, nil
	}
	for _, arn := range p.Targets.GroupsOf(p.pod.Owner) {
		if !slices.ContainsFunc(p.bindings, func(b binding.Binding) bool { return b.Group.ARN == arn }) {
			return lookAgain, nil
		}
	}
	return 0, nil
}

func (p *pass) awaitSuccessor(ctx context.Context) (time.Duration, error) {
	if !p.in(api.DrainWaiting) || !p.next.Successor || p.pod.ReadySince.IsZero() {
		return 0, nil
	}
	for i := range p.bindings {
		switch b := &p.bindings[i]; {
		case !p.isLastIn(ctx, b):
		case !p.successorBlocked(b):
			return lookAgain, nil
		default:
			// The cache may lack a successor that is there, so AWS has the last word.
			peer, known := p.hasPeerIn(ctx, b)
			if !known {
				return lookAgain, nil
			}
			if !peer {
				// Deregistering the last target would save no request, and keep its successor waiting.
				p.end(api.OutcomeNoSuccessor)
				return 0, nil
			}
		}
	}
	return 0, nil
}

// awaitTurn keeps drains, which can wait, from queueing ahead of held pods, which cannot. Nor can one whose node ends.
func (p *pass) awaitTurn(context.Context) (time.Duration, error) {
	if !p.in(api.DrainWaiting) || p.next.NodeEnds {
		return 0, nil
	}
	if p.queuedAt.IsZero() {
		p.queuedAt = time.Now()
	}
	if time.Since(p.queuedAt) < turnPatience && !p.Targets.ReserveRemovals(p.usable()) {
		return p.Targets.RetryAfter(p.usable()), nil
	}
	return 0, nil
}

// deregister only records the phase. The pod then counts as leaving, like one that is being deleted.
func (p *pass) deregister(ctx context.Context) (time.Duration, error) {
	if !p.in(api.DrainWaiting) {
		return 0, nil
	}
	removed, possible, err := p.labelsToRemove(ctx)
	switch {
	case err != nil:
		return 0, err
	case possible:
		p.next.Phase, p.next.Removed = api.DrainDeregistering, removed
	case p.next.WaitSeconds > 0:
		p.end(api.OutcomeUnprotected)
	case p.Outlook.Late(p.pod.Namespace):
		return lookAgain, nil // Its sleep will cover it once deregistrations are on time again.
	default:
		p.end(api.OutcomeHeld)
	}
	return 0, nil
}

// confirmDeregistration is done again by a new leader, and the hold with it: until its cache showed
// the drain, it may have registered the pod anew.
func (p *pass) confirmDeregistration(ctx context.Context) (time.Duration, error) {
	if !p.in(api.DrainDeregistering) && !p.in(api.DrainHolding) {
		return 0, nil
	}
	if p.confirmedAt.IsZero() {
		if len(p.Targets.GroupsOf(p.pod.Owner)) > 0 || slices.ContainsFunc(p.bindings, func(b binding.Binding) bool { return !p.isOutOf(ctx, &b) }) {
			return lookAgain, nil
		}
		p.confirmedAt = time.Now().UTC()
	}
	if due := p.confirmedAt.Add(p.next.Wait()); p.next.DeleteAt.Before(due) {
		p.next.Phase, p.next.DeleteAt = api.DrainHolding, due
	}
	if p.next.WaitSeconds == 0 {
		p.end(api.OutcomeDrained)
	}
	return 0, nil
}

func (p *pass) hold(context.Context) (time.Duration, error) {
	if left := time.Until(p.next.DeleteAt); left > 0 {
		return left, nil
	}
	if p.in(api.DrainHolding) {
		p.end(api.OutcomeDrained)
	}
	return 0, nil
}

func (p *pass) delete(ctx context.Context) (time.Duration, error) {
	if !p.in(api.DrainDone) {
		return 0, nil
	}
	// Neither is worth keeping the pod for, or more than a part of the pass's time.
	tidying, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := errors.Join(drain.HandBack(tidying, p.Cluster, p.pod), drain.ShortenReservation(tidying, p.Cluster, p.pod)); err != nil {
		logr.FromContextOrDiscard(ctx).V(1).Info("Could not prepare for the pod's successor", "error", err.Error())
	}
	return 0, drain.Delete(ctx, p.Cluster, p.pod.Key(), &p.next)
}
