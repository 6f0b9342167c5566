package drain

import (
	"slices"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Action is what to do with a request.
type Action int

const (
	// Pass lets the request go ahead at once.
	Pass Action = iota
	// Start puts it off, and marks the pod.
	Start
	// Join puts it off, for a pod that is marked already.
	Join
	// Refuse tells the pod's controller to ask again, and starts nothing.
	Refuse
)

// Verdict is the answer to one request.
type Verdict struct {
	Action Action
	// Why is set for a Pass.
	Why Why
	// The rest is set for a Start, and means what it does in [api.Drain].
	Cause                     api.DrainCause
	Wait                      time.Duration
	Part, Successor, Handover bool
}

// Why says why a request passes.
type Why string

// Only a pod that is Covered leaves without harm. One with NoTarget gets no requests to lose.
const (
	Covered     Why = "its hold covers it"
	NoTarget    Why = "no load balancer sends to it"
	Urgent      Why = "the request must not wait"
	Finished    Why = "its drain is over"
	OptedOut    Why = "the drain is turned off for it"
	Recreating  Why = "its Deployment starts no new pod until it has gone"
	NoSuccessor Why = "it is the last target, and no successor can start before it has gone"
)

// Decide returns what to do with a request. A pod passes unless its hold fails to cover it.
func Decide(f *Facts) Verdict {
	switch {
	case f.mustNotWait():
		return Verdict{Why: Urgent}
	case f.Pod.Drain != nil && (f.Pod.Drain.Phase == api.DrainDone || !f.Now.Before(f.Pod.Drain.Deadline)):
		return Verdict{Why: Finished}
	case f.By == api.ByOwner && f.Workload.Recreate && f.Workload.Emptied:
		return Verdict{Why: Recreating}
	case f.Pod.Drain != nil:
		return Verdict{Action: Join}
	case !f.Enabled || f.Hold == 0:
		return Verdict{Why: OptedOut}
	case f.mayAwaitHandover():
		return f.handover()
	case !f.isLiveTarget():
		return Verdict{Why: NoTarget}
	case f.exceedsOwnersPace():
		return Verdict{Action: Refuse}
	case !f.successorCanComeFirst() && f.isAlone():
		return Verdict{Why: NoSuccessor}
	}
	v := Verdict{Action: Start, Wait: max(0, f.Hold-f.sleep()), Part: f.mayPart(), Successor: f.successorCanComeFirst()}
	switch {
	case v.Wait > 0:
		v.Cause = api.CauseShortHold
	case v.Successor && slices.ContainsFunc(f.Backends, f.mayBeLastIn):
		v.Cause = api.CauseLastTarget
	case f.Late || f.Queue > f.sleep()-f.Hold+Slack(f.Hold):
		v.Cause = api.CauseBacklog
	default:
		return Verdict{Why: Covered}
	}
	return v
}

// Slack is how much of a hold a deregistration may spend waiting. The load balancer's lag takes as
// much again, and the rest is for a failover, or for what other replicas admit at the same moment.
func Slack(hold time.Duration) time.Duration { return hold / 3 }

func (f *Facts) mustNotWait() bool {
	forced := f.Grace != nil && *f.Grace <= 0
	kind := f.Workload.Kind
	return f.By == api.BySystem || f.DryRun || forced || f.Pinned || f.Pod.Deleting() || f.Pod.Finished || f.NodeGone || kind == "Job" || kind == "Node"
}

// isLiveTarget does not go by Ready alone, which follows the first request by a read of AWS, the
// gate's pacing and the kubelet's next look.
func (f *Facts) isLiveTarget() bool {
	serves := f.Pod.Ready || !f.Pod.WasReady && SeenHealthy(f.Pod) || f.mayJustHaveJoined()
	return serves && (len(f.Backends) > 0 || f.mayStillBeRegistered()) && topology.IsPodSuitableAsIPTarget(f.Pod) && !gateSays(f.Pod, api.ReasonRoleNotAllowed)
}

// mayJustHaveJoined is for a new pod with too short a sleep, in a group that serves. It may have turned
// healthy since podgate last read the group, or may before its deregistration arrives.
func (f *Facts) mayJustHaveJoined() bool {
	healthUnknown := gateSays(f.Pod, api.ReasonWaitingForHealth, api.ReasonAddressReused, api.ReasonAWSError, api.ReasonThrottled)
	return f.sleep() < f.Hold && healthUnknown &&
		(f.anyOther(mayServe) || slices.ContainsFunc(f.Backends, func(b Backend) bool { return b.Draining }))
}

func mayServe(p *topology.Pod) bool { return SeenHealthy(p) || MayBeHealthy(p) }

// mayStillBeRegistered is for a pod that a release has just taken out of its Service, or whose binding
// is mistyped. Only the leader can tell, which is worth asking if the pod has too short a sleep.
func (f *Facts) mayStillBeRegistered() bool {
	return SeenHealthy(f.Pod) && f.sleep() < f.Hold && f.mayPart() && len(f.Front.Siblings) == 0
}

// sleep is how long the pod would go on serving if it were deleted now.
func (f *Facts) sleep() time.Duration {
	if f.Grace != nil && *f.Grace < int64(f.Pod.Sleep/time.Second) {
		return time.Duration(*f.Grace) * time.Second
	}
	return f.Pod.Sleep
}

// exceedsOwnersPace holds while a controller counts a draining pod as available, and so asks for
// more than it means to. A DaemonSet even picks another pod at each retry.
func (f *Facts) exceedsOwnersPace() bool {
	if f.By != api.ByOwner || len(f.Draining) == 0 {
		return false
	}
	if f.Workload.Kind != KindDaemonSet {
		return slices.ContainsFunc(f.Draining, func(p *topology.Pod) bool { return p.Drain.By != api.ByOwner })
	}
	starting := 0
	for _, b := range f.Backends {
		starting = max(starting, b.Others(topology.All, func(p *topology.Pod) bool { return p.Controller == f.Pod.Controller && !p.Ready }))
	}
	return len(f.Draining)+starting >= f.Workload.AtOnce
}

// mayPart reports whether the pod may be taken out of its ReplicaSet, which then goes on as if the
// pod were terminating. The other controller deregisters only a pod that has lost a selector label,
// and a ReplicaSet would disown that one anyway.
func (f *Facts) mayPart() bool {
	w := &f.Workload
	return w.Heir != nil && !w.Recreate && (f.By == api.ByOwner || !w.SingleWriter && (w.Surges || f.Front.Observed))
}

// successorCanComeFirst holds only where the owner already accepts one more pod.
func (f *Facts) successorCanComeFirst() bool {
	w := &f.Workload
	if !f.mayPart() || !w.Surges || w.SingleWriter {
		return false
	}
	// A Rollout's next revision is no successor behind a Service that selects only this one.
	rolls := w.FromDeployment || w.FromRollout && !slices.ContainsFunc(f.Backends, isPinned)
	return f.By != api.ByOwner || rolls && w.Replicas > 0 || f.anyOther(func(p *topology.Pod) bool { return p.Controller != f.Pod.Controller })
}

// isAlone reports whether all the pod's groups end empty, whatever becomes of this request.
func (f *Facts) isAlone() bool {
	return len(f.Backends) > 0 && !f.anyOther(func(p *topology.Pod) bool {
		return mayServe(p) && (!f.Workload.Emptied || p.Controller != f.Pod.Controller)
	})
}

// mayBeLastIn reports whether no target is sure to remain. A controller keeps count of its own
// deletes. Other requests may reach several replicas at once, so each leaves the others their share.
func (f *Facts) mayBeLastIn(b Backend) bool {
	allDue := f.mayBeEmptied(b)
	mayRace := f.OtherReplicas > 0 && allDue && f.mayGoDownToNone(b)
	atMostRemain := func(n int) bool {
		return n >= b.Others(n+1, func(p *topology.Pod) bool {
			return (!allDue || f.outlastsController(p, mayRace)) && f.staysHealthy(p)
		})
	}
	if f.By != api.ByOwner {
		share := func(admitted int) int { return f.OtherReplicas * (1 + admitted) }
		// The first test spares a large Service the search for its admitted pods.
		return atMostRemain(share(len(f.Admitted))) &&
			atMostRemain(share(b.Others(len(f.Admitted), func(p *topology.Pod) bool { return f.Admitted.Has(p.UID) })))
	}
	return atMostRemain(0)
}

// outlastsController reports whether p can be counted on while the pod's controller asks for all its pods.
// A rollout that may go down to none can empty two ReplicaSets at once, and two replicas of podgate would
// each count on the pods that the other lets go. So only a younger pod counts then, and the youngest stays.
func (f *Facts) outlastsController(p *topology.Pod, mayRace bool) bool {
	return p.Controller != f.Pod.Controller && (!mayRace || p.Created.After(f.Pod.Created))
}

// mayBeEmptied reports whether the ReplicaSet may be asking for all its pods at once while no other
// is healthy. A rollout does that if it may go down to none, or if it has counted pods with no gate.
func (f *Facts) mayBeEmptied(b Backend) bool {
	if w := &f.Workload; w.Confirmed || f.By != api.ByOwner {
		return w.Emptied
	}
	return f.Workload.FromRollout || f.Workload.CountsUngated || f.mayGoDownToNone(b)
}

// mayGoDownToNone reports whether a rollout of the pod's Deployment may leave no pod available. The cache
// may lack a scale-down that allows this, and a delete that leaves fewer pods than it has replicas may
// be the first sign. A lone replica of podgate knows all the pods that it has let go, and need not guess.
func (f *Facts) mayGoDownToNone(b Backend) bool {
	w := &f.Workload
	mayBeScaledDown := f.OtherReplicas > 0 && w.NoneAtOneReplica && b.Others(w.Replicas, f.staysHealthy) < w.Replicas
	return w.FromDeployment && w.MinAvailable == 0 || mayBeScaledDown
}

func (f *Facts) staysHealthy(p *topology.Pod) bool { return SeenHealthy(p) && !f.Admitted.Has(p.UID) }

func (f *Facts) anyOther(is func(*topology.Pod) bool) bool {
	return slices.ContainsFunc(f.Backends, func(b Backend) bool { return b.Others.Any(is) })
}
