package drain

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	// readEvery is how often one drain may read one group. Gates and removals do most of the reading.
	readEvery   = 2 * time.Second
	readTimeout = 2 * time.Second
)

// health is one read of a group.
type health map[targetgroup.Address]targetgroup.Status

// has reports whether one of a pod's addresses is in a state for which is holds.
func (h health) has(p *topology.Pod, is func(targetgroup.State) bool) bool {
	for address, status := range h {
		if slices.Contains(p.IPs, address.ID) && is(status.State) {
			return true
		}
	}
	return false
}

func (h health) hasHealthyBesides(pods []*topology.Pod) bool {
	for address, status := range h {
		if isHealthy(status.State) && !slices.ContainsFunc(pods, func(p *topology.Pod) bool { return slices.Contains(p.IPs, address.ID) }) {
			return true
		}
	}
	return false
}

func isHealthy(s targetgroup.State) bool { return s == targetgroup.Healthy }

func isDraining(s targetgroup.State) bool { return s == targetgroup.Draining }

func isRegistered(s targetgroup.State) bool {
	return s != targetgroup.Draining && s != targetgroup.Unregistered
}

// read returns false if AWS did not answer, or was asked a moment ago.
func (p *pass) read(ctx context.Context, b *binding.Binding) (health, bool) {
	if b.Problem != nil || time.Since(p.readAt[b.Group.ARN]) < readEvery {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	h, err := p.Targets.ReadHealth(ctx, b)
	p.readAt[b.Group.ARN] = time.Now()
	if delete(p.peerIn, b.Group.ARN); err == nil {
		p.peerIn[b.Group.ARN] = health(h).hasHealthyBesides(p.Sources.Store.DrainingPods(p.pod.Namespace))
	}
	return h, err == nil
}

// hasPeerIn reports whether a recent read shows a healthy target that is not being drained.
func (p *pass) hasPeerIn(ctx context.Context, b *binding.Binding) (peer, known bool) {
	if b.Problem != nil {
		return false, !awaitsAWS(b)
	}
	p.read(ctx, b)
	peer, known = p.peerIn[b.Group.ARN]
	return peer, known
}

// awaitsAWS is for a binding with a problem. Any other has to be mended, and leaves nothing to read.
func awaitsAWS(b *binding.Binding) bool {
	return binding.Pending(b.Problem) || binding.IsAccessFault(b.Problem.Reason)
}

func (p *pass) usable() (bindings []*binding.Binding) {
	for i := range p.bindings {
		if p.bindings[i].Problem == nil {
			bindings = append(bindings, &p.bindings[i])
		}
	}
	return bindings
}

// successors are the pods that stay behind a binding's Service, whether or not they have started.
func (p *pass) successors(b *binding.Binding) []*topology.Pod {
	store := p.Sources.Store
	svc := store.Services.Get(p.pod.Namespace, b.Backend.Service)
	if svc == nil {
		return nil
	}
	return slices.DeleteFunc(store.PodsOf(svc), func(other *topology.Pod) bool {
		return !drain.StaysBeside(other, p.pod, svc) || p.next.Emptied != "" && other.Controller == p.next.Emptied
	})
}

// isLastIn reports whether the group may be left with no healthy target. Gates tell for free. AWS is
// asked about pods that have none, and once about the pod itself, which may not be healthy either.
func (p *pass) isLastIn(ctx context.Context, b *binding.Binding) bool {
	others := p.successors(b)
	if p.replacedIn[b.Group.ARN] && time.Since(p.readAt[b.Group.ARN]) < readEvery || slices.ContainsFunc(others, drain.SeenHealthy) {
		return false
	}
	if !p.readAt[b.Group.ARN].IsZero() && !p.replacedIn[b.Group.ARN] && !slices.ContainsFunc(others, drain.MayBeHealthy) {
		return true
	}
	h, answered := p.read(ctx, b)
	// A pod whose gate opened is taken to be healthy still, since a reply may leave it out by mistake.
	idle := !h.has(p.pod, isHealthy) && (h.has(p.pod, isRegistered) || !drain.SeenHealthy(p.pod))
	replaced := slices.ContainsFunc(others, func(other *topology.Pod) bool { return drain.MayBeHealthy(other) && h.has(other, isHealthy) })
	p.replacedIn[b.Group.ARN] = answered && (idle || replaced)
	return !p.replacedIn[b.Group.ARN]
}

// successorBlocked gives a successor that leaves as long to be replaced as the first had to be created.
func (p *pass) successorBlocked(b *binding.Binding) bool {
	now, successors := time.Now(), p.successors(b)
	awaited := sets.New[types.UID]()
	for _, successor := range successors {
		awaited.Insert(successor.UID)
	}
	if !awaited.IsSuperset(p.awaited[b.Group.ARN]) {
		p.successorLeftAt = now
	}
	p.awaited[b.Group.ARN] = awaited
	return now.Sub(p.successorLeftAt) >= drain.CreationPatience && drain.SuccessorBlocked(&p.next, successors, now)
}

// isOutOf is asked once podgate has no record of the pod in any group. That alone is no proof: a new
// leader has none of the groups that it only observes.
func (p *pass) isOutOf(ctx context.Context, b *binding.Binding) bool {
	if b.Problem != nil {
		return !awaitsAWS(b)
	}
	const enough = 2 // One reply may leave a target out by mistake.
	arn := b.Group.ARN
	if removedByUs := !b.Observed && p.memory.isOut(p.tracked, arn); removedByUs || p.absences[arn] >= enough {
		return true
	}
	switch h, answered := p.read(ctx, b); {
	case !answered:
	case h.has(p.pod, isRegistered):
		p.absences[arn] = 0
	case h.has(p.pod, isDraining) && drain.SeenHealthy(p.pod): // For a new pod, a read that lags may describe an earlier one.
		p.absences[arn] = enough
	default:
		p.absences[arn]++
	}
	return p.absences[arn] >= enough
}

// lateNamespaces is what the other replicas are told. One tenant's trouble stays its own, but late
// removals in several are a queue that all share.
func (r *Reconciler) lateNamespaces() []string {
	const several = 3
	backlog := r.Targets.Backlog(max(time.Second, drain.Slack(r.Hold)))
	if backlog.Failing || len(backlog.Late) >= several {
		return []string{drain.Everywhere}
	}
	return slices.Sorted(maps.Keys(backlog.Late))
}
