package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

const (
	// ClientWait is how long a client's delete is kept waiting. A webhook has 30 s.
	ClientWait = 27 * time.Second
	// clientTurn is left to a waiting client to delete the pod itself. If podgate came first, the
	// client's request could find no pod, or a new one of the same name.
	clientTurn = 2 * time.Second

	// CreationPatience is how long a successor has to be created. One that is not, as under a quota, is
	// likely to be waiting for the draining pod itself.
	CreationPatience = 10 * time.Second
	// So is one that finds no node because of other pods. One that lacks resources may get a new node.
	conflictPatience = 15 * time.Second
	nodePatience     = 90 * time.Second
)

// conflicts are the scheduler's words for a pod that other pods keep off a node.
var conflicts = []string{"anti-affinity", "free ports", "topology spread"}

// Before returns the pod as it was before its drain took labels off it.
func Before(p *topology.Pod) *topology.Pod {
	if p.Drain == nil || len(p.Drain.Removed) == 0 {
		return p
	}
	before := *p
	before.Labels = maps.Clone(p.Drain.Removed)
	maps.Copy(before.Labels, p.Labels)
	return &before
}

// SuccessorBlocked reports whether waiting for these pods, none of them healthy yet, is futile. One that
// was running long before the drain, and is still not healthy, is no more on its way than one with no node.
func SuccessorBlocked(d *api.Drain, candidates []*topology.Pod, now time.Time) bool {
	waited := now.Sub(d.Asked)
	return waited >= CreationPatience && !slices.ContainsFunc(candidates, func(p *topology.Pod) bool {
		patience := nodePatience
		if slices.ContainsFunc(conflicts, func(words string) bool { return strings.Contains(p.Unschedulable, words) }) {
			patience = conflictPatience
		}
		stalled := !p.ReadySince.IsZero() && d.Asked.Sub(p.ReadySince) > nodePatience
		return p.Unschedulable == "" && !stalled || waited < patience
	})
}

// End returns the drain as done.
func End(d api.Drain, outcome api.DrainOutcome, now time.Time) api.Drain {
	if outcome == api.OutcomeTimedOut {
		d.Unfinished = d.Phase
	}
	d.Phase, d.DeleteAt, d.Outcome = api.DrainDone, now.UTC(), outcome
	if now.Sub(d.Awaited) < ClientWait+clientTurn {
		d.DeleteAt = d.DeleteAt.Add(clientTurn)
	}
	return d
}

// EndEarly is End for a drain that cannot be waited for. It has done its work if the pod has been
// out of its groups for all of the hold but the slack, which is there for a late deregistration.
func EndEarly(d api.Drain, now time.Time) api.Drain {
	if d.Phase == api.DrainHolding && d.DeleteAt.Sub(now) <= Slack(d.Wait()) {
		return End(d, api.OutcomeDrained, now)
	}
	return End(d, api.OutcomeCutShort, now)
}

// EndOverdue is End for a drain that has reached a deadline. That of a node is nobody's failure, and
// may have left time enough.
func EndOverdue(d api.Drain, deadline, now time.Time) api.Drain {
	if d.NodeEnds && deadline.Equal(d.Deadline) {
		return EndEarly(d, now)
	}
	d.Deadline = deadline
	return End(d, api.OutcomeTimedOut, now)
}

// Abandoned reports whether a drain is so far past its end that no controller can be at work on it.
func Abandoned(d *api.Drain, now time.Time) bool { return now.Sub(d.Deadline) > time.Minute/2 }

// BelongsTo reports whether it is for the installation in a namespace to finish a pod's drain. Another
// knows nothing of the pod's groups. No webhook is called for kube-system or for podgate's own pods.
func BelongsTo(p *topology.Pod, installation string, now time.Time) bool {
	d := p.Drain
	return p.Namespace != metav1.NamespaceSystem && p.Namespace != installation && (d.Installation == "" || d.Installation == installation || Abandoned(d, now))
}

// Because says why a pod is drained.
func Because(d *api.Drain) string {
	switch d.Cause {
	case api.CauseLastTarget:
		return "it may be the last healthy target of its group"
	case api.CauseBacklog:
		return "deregistrations are queued or failing, so its hold could run out first"
	case api.CauseShortHold:
	}
	return fmt.Sprintf("it would stop serving %s too soon for its load balancer", d.Wait())
}

// WaitsFor says what a drain waits for in a phase.
func WaitsFor(d *api.Drain, phase api.DrainPhase) string {
	switch {
	case phase == api.DrainWaiting && (d.Successor || d.Handover):
		return "another healthy target, and its turn to be deregistered"
	case phase == api.DrainWaiting:
		return "its turn to be deregistered"
	case phase == api.DrainDeregistering && len(d.Removed) > 0:
		return "the controller of its TargetGroupBinding to deregister it"
	case phase == api.DrainDeregistering:
		return "AWS to confirm its deregistration"
	case phase == api.DrainHolding:
		return "the load balancer to stop sending to it"
	}
	return "its deletion"
}

// Result tells how a drain ended. Requests may have failed unless the reason is [api.ReasonDrained].
func Result(d *api.Drain) *problem.Problem {
	const lost = "requests may have failed, because the pod was deleted "
	switch d.Outcome {
	case api.OutcomeDrained:
		return problem.New(api.ReasonDrained, "the pod is out of its target groups, and may now stop")
	case api.OutcomeNoTarget:
		return problem.New(api.ReasonDrained, "the pod is in no target group, and may now stop")
	case api.OutcomeHeld:
		return problem.New(api.ReasonDrained, "the pod's own hold now covers it")
	case api.OutcomeTimedOut:
		return problem.New(api.ReasonDrainTimedOut, lost+"at its deadline, after %s, while it waited for %s", d.Deadline.Sub(d.Asked).Round(time.Second), WaitsFor(d, d.Unfinished)).
			WithFix("look for an outage of AWS or a successor that does not turn healthy, or raise --drain-timeout")
	case api.OutcomeNoSuccessor:
		return problem.New(api.ReasonDrainIncomplete, lost+"as its group's last healthy target, and no successor could be created or scheduled beside it").
			WithFix("leave room for one more pod in quotas and anti-affinity rules, or run a second replica")
	case api.OutcomeUnprotected:
		return problem.Wrap(api.ReasonDrainIncomplete, &NoSafeLabel, lost+"unprotected")
	case api.OutcomeCutShort:
	}
	if d.NodeEnds {
		return problem.New(api.ReasonDrainIncomplete, lost+"before its drain was over, to leave it its grace period before its node ends").
			WithFix("shorten terminationGracePeriodSeconds, run more replicas, or keep the pod off Spot nodes")
	}
	return problem.New(api.ReasonDrainIncomplete, lost+"before its drain was over").
		WithFix("evict pods that need longer than the %s for which a delete can wait, and do not force a delete", ClientWait)
}
