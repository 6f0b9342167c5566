package protection

import (
	"cmp"
	"slices"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// usualHold stands in for the hold of an installation that has turned it off.
const usualHold = 30 * time.Second

func (s *Sample) caller(way Way) api.Caller {
	if way == Eviction || s.Leaving.Workload.Kind == "" {
		return api.ByEviction
	}
	return api.ByOwner
}

// decide asks the drain about a pod that serves while all is calm. Beside it is one healthy peer, which
// stays unless the pod is among the last: then the peer may be asked to leave as well.
func (s *Sample) decide(way Way, last bool) drain.Verdict {
	f, pod := s.Leaving, *s.Leaving.Pod
	pod.Ready, pod.ReadySince, pod.IPs, pod.ClosedByOther = true, time.Unix(1, 0), []string{"any"}, ""
	pod.Gates = []topology.Gate{{Type: api.Gate, Open: true, Reason: api.ReasonTargetHealthy}}
	f.Pod, f.By, f.Draining, f.Backends = &pod, s.caller(way), nil, slices.Clone(f.Backends)
	f.Workload.Confirmed, f.Workload.Emptied = true, f.By == api.ByOwner && last
	peer := pod
	peer.UID += "-peer"
	for i := range f.Backends {
		f.Backends[i].Others = func(limit int, is func(*topology.Pod) bool) int {
			if last || !is(&peer) {
				return 0
			}
			return min(1, limit)
		}
	}
	return drain.Decide(&f)
}

func (s *Sample) awaitsSuccessor(way Way) bool {
	v := s.decide(way, true)
	return v.Action == drain.Start && v.Successor
}

// servesUntilDeregistered asks whether a pod that leaves goes on serving for as long as it may get requests.
func (j judgement) servesUntilDeregistered(way Way) Answer {
	if !j.ToPods {
		return safe
	}
	sleep, needed, v := j.Leaving.Pod.Sleep, j.neededHold(), j.decide(way, false)
	drained := v.Action == drain.Start && v.Wait > 0
	switch {
	case sleep >= needed:
		return safe
	case drained && v.Wait >= j.Podgate.DrainTimeout:
		return No(problem.New(ReasonShortHold, "its drain needs over %s, and --drain-timeout is %s", v.Wait, j.Podgate.DrainTimeout).WithFix("raise --drain-timeout"))
	case drained && slices.Contains(j.Owner.Stuck, j.caller(way)):
		stuck := drain.NoSafeLabel
		stuck.Reason, stuck.Cause = ReasonNoSafeLabel, "a pod stops too soon, and cannot be drained: "+stuck.Cause
		return No(&stuck)
	case drained && j.Leaving.Front.Observed && cmp.Or(j.Owner.Unread, j.Owner.PoliciesUnread) != nil:
		return worst(j.heldFor(j.Leaving.Hold, needed), unread("what its pods' labels are needed for", cmp.Or(j.Owner.Unread, j.Owner.PoliciesUnread)))
	case drained:
		return j.heldFor(j.Leaving.Hold, needed)
	case sleep > 0 && sleep >= j.Leaving.Hold:
		return j.heldFor(sleep, needed)
	}
	p := problem.New(ReasonShortHold, "a pod is sure to serve for only %s once it is asked to stop, and its load balancer may send to it for %s", sleep, needed)
	if j.Sample.Namespace == nil && j.Podgate.Drain && j.servedBy(&j.Podgate) && len(j.Leaving.Pod.Gates) > 0 {
		return CannotTell(p.WithFix("allow the reading of its namespace, whose label says whether the drain covers the rest"))
	}
	return No(p.WithFix("%s", j.drainIt(needed)))
}

// neededHold goes by the kind of load balancer, whatever hold the pod asks for.
func (j judgement) neededHold() time.Duration {
	front := j.Leaving.Front
	front.Network = front.Network || slices.ContainsFunc(j.Bindings, func(b binding.Binding) bool { return !b.Instance && b.Group.IsNetwork() })
	return cmp.Or(j.Podgate.For(api.Settings{}, front), usualHold)
}

// heldFor judges a hold that podgate keeps to. A part of the usual one is spare, and how much only a
// measurement can tell.
func (j judgement) heldFor(hold, needed time.Duration) Answer {
	p := problem.New(ReasonShortHold, "its hold is %s, and its load balancer may send to a pod for %s", hold, needed).
		WithFix("set %s to %s, unless podgate verify --probe shows that less will do", api.AnnotationHold, needed)
	switch {
	case hold >= needed:
		return safe
	case hold > drain.Slack(needed):
		return CannotTell(p)
	}
	return No(p)
}

func (j judgement) drainIt(needed time.Duration) string {
	switch fix := j.optIn(); {
	case fix != "":
		return fix
	case j.Leaving.Hold == 0:
		return "do not set the hold to 0"
	case !j.Podgate.Drain:
		return "run a podgate that has the drain turned on, or give each container a preStop sleep of " + needed.String()
	case !j.Leaving.Enabled:
		return "remove " + api.AnnotationDrain + "=false from its pods and its namespace"
	}
	return "give each container a preStop sleep of " + needed.String()
}
