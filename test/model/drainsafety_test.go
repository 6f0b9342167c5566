package model

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/test/lab/elbsim"
)

const (
	onlyAskedGo     invariant = "podgate deletes only a pod that somebody asked to delete, by UID"
	drainedFirst    invariant = "podgate lets no drained pod go that may still get traffic"
	noRequestIsLost invariant = "with no fault, no pod stops while it gets traffic"
	groupStaysUp    invariant = "with no fault, a Deployment that can surge keeps a healthy target"
	budgetHolds     invariant = "no eviction exceeds a disruption budget"
	drainsEnd       invariant = "every drain ends"
	dryRunIsDry     invariant = "a dry run changes nothing"
	nobodyIsHeldUp  invariant = "an urgent request passes, and a controller's is answered at once"
	ownersKeepPods  invariant = "a draining pod keeps a controller that selects it"
)

// clientPatience is how long a person's delete must be kept waiting before its drain may be cut short.
const clientPatience = 25 * time.Second

// trafficAt names a group that may still send to a pod at some time, if a deregistration takes lag to work.
func (w *world) trafficAt(p *pod, at time.Time, lag time.Duration) *group {
	w.sampleHealth()
	return first(w.app.groups, func(g *group) bool {
		return p.earned[g] && p.answers() && slices.ContainsFunc(w.sim.History(g.arn), func(r elbsim.Registration) bool {
			return r.Address == p.address() && (r.DeregisteredAt.IsZero() || r.DeregisteredAt.After(p.created) && r.DeregisteredAt.Add(lag).After(at))
		})
	})
}

func (w *world) overdue(p *pod) bool {
	return p.asked != nil && time.Since(p.asked.began) >= w.App.Timeout
}

// waitedOut reports whether a request is a person's delete that cannot wait any longer.
func waitedOut(r *request) bool {
	return r != nil && !r.eviction && r.user == person && time.Since(r.began) >= clientPatience
}

// cannotLeaveService reports whether the only label that would get a pod deregistered is one that its owner needs.
func (w *world) cannotLeaveService(p *pod) bool {
	return w.Companion && w.App.SharedLabel && p.set != nil
}

// mayBeAlone reports whether a recent read of one of a pod's groups may have shown no healthy target that stays.
func (w *world) mayBeAlone(p *pod) bool {
	const recent = 5 * time.Second
	return slices.ContainsFunc(w.app.groups, func(g *group) bool {
		return time.Since(g.misreportedAt) < recent || !slices.ContainsFunc(w.sim.History(g.arn), func(r elbsim.Registration) bool {
			other := first(w.app.pods, func(other *pod) bool { return other.address() == r.Address && other.answers() })
			stays := other != nil && other != p && other.drain == nil && time.Since(other.readyAt) > recent+longestBackoff
			return stays && r.DeregisteredAt.IsZero() && !r.HealthyAt.IsZero() && time.Since(r.HealthyAt) > recent
		})
	})
}

// checkStep is called before a pod's drain is written, by the webhook if there is a request.
func (w *world) checkStep(p *pod, next *api.Drain, r *request) {
	switch {
	case next == nil:
		w.fail(onlyAskedGo, "%s is given another pod's drain", p)
		return
	case p.drain == nil:
		w.checkStart(p, next, r)
	case p.drain.Withdrawn() && !next.Withdrawn() || p.drain.Phase == api.DrainDone && next.Phase != api.DrainDone:
		w.fail(drainsEnd, "the drain of %s goes back to %s", p, next.Phase)
	}
	excused := w.overdue(p) || waitedOut(r)
	if next.Withdrawn() && !p.leaving() {
		w.checkSuccessor(p, excused)
	}
	if next.Phase != api.DrainDone || p.terminating() || p.drain != nil && p.drain.Phase == api.DrainDone {
		return
	}
	w.reach(drainOutcome(next.Outcome), true)
	allClear := drain.Result(next).Reason == api.ReasonDrained
	if allClear && w.cannotLeaveService(p) && p.servesFor(next.Grace) >= hold {
		return // Its hold covers it, as it does a pod with no drain.
	}
	if next.Outcome == api.OutcomeNoSuccessor && !w.smooth() && w.mayBeAlone(p) {
		return // The group ends empty either way, and the drain says so.
	}
	if p.falseReplies > 1 {
		return // Nothing tells them from a deregistration.
	}
	// A drain that ends by itself must allow for any lag that the hold would.
	lag := hold
	if excused {
		lag = balancerLag
	}
	if g := w.trafficAt(p, time.Now().Add(p.servesFor(next.Grace)), lag); g != nil && (allClear || !excused && !w.cannotLeaveService(p)) {
		w.fail(drainedFirst, "the drain of %s ends as %s while %s may send to it", p, next.Outcome, g)
	}
	if next.Outcome == api.OutcomeTimedOut && w.smooth() && w.App.Timeout >= 2*time.Minute {
		w.fail(drainsEnd, "the drain of %s timed out with nothing wrong", p)
	}
}

func (w *world) checkStart(p *pod, d *api.Drain, r *request) {
	switch {
	case r == nil || !r.means(p):
		w.fail(onlyAskedGo, "%s is marked, and nobody asked for it", p)
		return
	case r.urgent():
		w.fail(nobodyIsHeldUp, "the %s starts a drain", r)
	case r.eviction && w.App.MinAvailable > 0 && !w.app.hasEntry(p):
		w.fail(budgetHolds, "the %s starts a drain with no reservation", r)
	}
	p.asked = r
	w.reach(drainCause(d.Cause), true)
	w.reach(podParted, d.Parted)
	// The deadline is set within the webhook's time, and the last calls may each have one retry.
	w.after(w.App.Timeout+5*time.Second, func() {
		if !p.terminating() && w.calmFor(time.Minute) {
			w.fail(drainsEnd, "%s is kept past its timeout", p)
		}
	})
}

func (w *world) checkOwner(p *pod) {
	if p.set != nil && !w.app.selector().Matches(labels.Set(p.describe().Labels)) || w.App.Kind != barePods && len(p.owners) == 0 {
		w.fail(ownersKeepPods, "%s is disowned", p)
	}
}

// checkDelete is called when podgate deletes a pod.
func (w *world) checkDelete(p *pod, uid types.UID, grace *int64) {
	w.reach(deletedByPodgate, true)
	switch {
	case p.asked == nil || uid == "":
		w.fail(onlyAskedGo, "podgate deletes %s, with the precondition %q", p, uid)
	case !ptr.Equal(grace, p.asked.grace):
		w.fail(onlyAskedGo, "podgate deletes %s with another grace period than the %s", p, p.asked)
	case p.drain.Phase != api.DrainDone && !w.overdue(p):
		w.fail(drainedFirst, "podgate deletes %s while it is %s", p, p.drain.Phase)
	}
}

// checkAnswer is called with each answer of a webhook.
func (w *world) checkAnswer(r *request, response *admission.Response, took time.Duration) {
	switch {
	case (r.urgent() || r.isDry()) && (!response.Allowed || len(response.Patch) > 0 || took > 0):
		w.fail(nobodyIsHeldUp, "the %s is put off", r)
	case r.byOwner() && took > time.Second && w.calmFor(took):
		w.fail(nobodyIsHeldUp, "the %s waited %s", r, took)
	}
}

// checkDeparture is called before somebody else's request deletes a pod.
func (w *world) checkDeparture(p *pod, r *request) {
	if w.app.rough = w.app.rough || r.urgent(); r.urgent() || p.drain != nil && (p.drain.Phase == api.DrainDone || w.overdue(p)) {
		return
	}
	if !p.leaving() {
		w.checkSuccessor(p, false)
	}
	if !p.isKnownReady() && !w.isJoining(p) || r.failedOpen || w.endsEmpty(p, r) {
		return
	}
	w.reach(leftOnItsHold, p.hook == heldHook)
	w.after(max(0, p.servesFor(r.grace)-1), func() {
		calm := w.calmFor(time.Since(r.began)+longestBackoff) && !slices.ContainsFunc(w.app.groups, (*group).backsOff)
		if g := w.trafficAt(p, time.Now(), balancerLag); g != nil && calm {
			w.fail(noRequestIsLost, "%s stops while %s sends to it", p, g)
		}
	})
}

// isKnownReady leaves each cache a second to show that a pod has turned Ready.
func (p *pod) isKnownReady() bool { return p.isReady() && time.Since(p.servingSince) >= time.Second }

// isJoining reports whether a new pod is known to wait for its health, or just to have got it, beside one that serves.
func (w *world) isJoining(p *pod) bool {
	reason := api.Reason(p.gate.Reason)
	serving := w.appPods(func(other *pod) bool { return other != p && other.isKnownReady() && !other.leaving() })
	return w.smooth() && p.suitable() && time.Since(p.readyAt) >= 2*time.Second && len(serving) > 0 &&
		(reason == api.ReasonWaitingForHealth || reason == api.ReasonTargetHealthy)
}

// endsEmpty reports whether a pod's groups end with no target whatever podgate does, so that a drain
// would only lengthen the outage.
func (w *world) endsEmpty(p *pod, r *request) bool {
	a := w.app
	if a.Kind == recreateDeployment && r.byOwner() && p.set.replicas == 0 {
		return true
	}
	stays := func(other *pod) bool {
		emptied := a.isDeployment() && other.set != nil && other.set.replicas == 0 && other.set == p.set
		return other != p && other.isKnownReady() && !other.leaving() && other.drain == nil && !emptied
	}
	return (!a.surges() || a.Replicas == 0) && len(w.appPods(stays)) == 0
}

func (a *workload) surges() bool { return a.Kind == rollingDeployment && a.Surge > 0 }

// smooth reports whether nothing has gone wrong in the whole history.
func (w *world) smooth() bool { return !w.app.rough && w.calmFor(time.Since(w.began)-5*time.Second) }

// checkSuccessor is called before a pod begins to leave its groups.
func (w *world) checkSuccessor(p *pod, excused bool) {
	// podgate allows for one other replica that answers at the same moment.
	if w.app.rough = w.app.rough || excused; !w.app.surges() || !w.smooth() || w.App.Followers > 1 || !p.isKnownReady() {
		return
	}
	for _, g := range w.app.groups {
		healthy := w.sim.Healthy(g.arn)
		others := w.appPods(func(other *pod) bool {
			return other != p && !other.leaving() && slices.Contains(healthy, other.address())
		})
		if w.reach(successorCameFirst, p.drain != nil && p.drain.Cause == api.CauseLastTarget); len(others) == 0 && slices.Contains(healthy, p.address()) {
			w.fail(groupStaysUp, "%s is the last healthy target of %s", p, g)
		}
	}
}

// drainsAmiss says what is left of the drains and of the requests that wait for them.
func (w *world) drainsAmiss() string {
	if marked := w.appPods(func(p *pod) bool { return p.drain != nil && !p.terminating() }); len(marked) > 0 {
		return fmt.Sprintf("%s is still %s", marked[0], marked[0].drain.Phase)
	}
	busy := slices.ContainsFunc(w.app.sets, func(set *podSet) bool { return set.deleting > 0 })
	return unless(w.requests == 0 && !busy, "a request is still put off")
}
