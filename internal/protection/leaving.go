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
	f.Pod, f.By, f.Backends = &pod, s.caller(way), slices.Clone(f.Backends)
	f.SharesBudget, f.Shortfall = false, nil
	f.Workload.Confirmed, f.Workload.Emptied = true, f.By == api.ByOwner && last
	peer := pod
	peer.UID += "-peer"
	for i := range f.Backends {
		f.Backends[i].Draining = false
		f.Backends[i].Others = func(limit int, is func(*topology.Pod) bool) []*topology.Pod {
			if last || limit == 0 || !is(&peer) {
				return nil
			}
			return []*topology.Pod{&peer}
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

// leavesObservedGroups asks whether another controller deregisters a pod in time. It does so only for an
// endpoint that is terminating and not ready, which podgate brings about where Kubernetes does not.
func (j judgement) leavesObservedGroups() Answer {
	f := &j.Leaving
	needsMark := f.Front.Observed && (j.PublishesUnready || f.Enabled && f.Pod.Sleep < f.Hold)
	switch {
	case j.HandMade:
		return CannotTell(problem.New(ReasonNotDeregistered, "its Service has no selector, so a pod is deregistered only when something takes it out of the EndpointSlices").
			WithFix("give the Service a selector"))
	case !needsMark:
		return safe
	case !f.Enabled:
		return No(problem.New(ReasonNotDeregistered, "its Service has publishNotReadyAddresses, so a pod stays registered until it has stopped").
			WithFix("%s", cmp.Or(j.optIn(), "turn the drain on for it, or remove publishNotReadyAddresses")))
	case f.Front.AutoMode:
		return CannotTell(problem.New(ReasonNotDeregistered, "it needs EKS Auto Mode to deregister a running pod whose endpoints are marked as terminating, which is not known to work").
			WithFix("try it with podgate verify"))
	}
	return safe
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
