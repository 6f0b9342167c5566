package protection

import (
	"slices"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// Judge says, for each way of leaving, whether all of a workload's pods can leave without losing a request.
func Judge(f *Facts) Verdict {
	v := Verdict{safe, safe, safe}
	for _, s := range f.Samples {
		j := judgement{f, s}
		v = Verdict{worst(v.Rollout, j.answer(Rollout)), worst(v.ScaleDown, j.answer(ScaleDown)), worst(v.Eviction, j.answer(Eviction))}
	}
	return v
}

// judgement is of one sample.
type judgement struct {
	*Facts
	*Sample
}

// answer lists what must hold. Of several faults, the first is told.
func (j judgement) answer(way Way) Answer {
	return worst(
		j.podgateWorks(),
		j.registrarWorks(),
		j.bindingsWork(),
		j.nodesAreSafe(),
		j.selectorStays(way),
		j.newPodsAwaitHealth(way),
		j.aTargetRemains(way),
		j.servesUntilDeregistered(way),
		j.leavesObservedGroups(),
		j.podsServe(),
	)
}

// podgateWorks matters only to pods that podgate registers, gates or drains.
func (j judgement) podgateWorks() Answer {
	depends := len(j.Leaving.Pod.Gates) > 0 || j.Leaving.Enabled
	for i := range j.Bindings {
		depends = depends || !j.Bindings[i].Observed
	}
	if !depends {
		return safe
	}
	return j.Podgate.Trouble
}

// registrarWorks matters only to pods that LBC or Auto Mode deregisters. They wait for it, but not for ever.
func (j judgement) registrarWorks() Answer {
	s := j.Podgate.Stall
	if s == nil {
		return safe
	}
	sameController := func(b binding.Binding) bool { return b.Observed && !b.Instance && b.AutoMode == s.AutoMode }
	switch {
	case !slices.ContainsFunc(j.Bindings, sameController):
		return safe
	case s.Namespace == j.Facts.Namespace:
		return No(s.Problem())
	}
	return CannotTell(s.Problem())
}

func (j judgement) bindingsWork() Answer {
	found := safe
	if j.Unbound != "" {
		found = CannotTell(problem.New(api.ReasonWaitingForBinding, "its TargetGroupBinding is missing, or cannot be read").
			WithFix("allow the reading of TargetGroupBindings, or see the Events of its Ingress or Service"))
	}
	for i := range j.Bindings {
		switch p := j.Bindings[i].Problem; {
		case p == nil:
		case binding.Pending(p), p.Reason == api.ReasonThrottled:
			found = worst(found, CannotTell(p))
		default:
			found = worst(found, No(p))
		}
	}
	gate := troubledGate(j.Leaving.Pod)
	told := problem.Decode(gate.Reason, gate.Message, j.Leaving.Pod.Annotations)
	switch gate.Reason {
	case "":
	case api.ReasonNoLoadBalancer, api.ReasonBindingNotMade, api.ReasonAWSError:
		found = worst(found, CannotTell(&told))
	default:
		found = worst(found, No(&told))
	}
	return found
}

// troubledGate returns a gate that shows podgate unable to see or to change the pod's groups, or the zero one.
func troubledGate(p *topology.Pod) topology.Gate {
	for _, gate := range p.Gates {
		switch gate.Reason {
		case api.ReasonAccessDenied, api.ReasonAWSError, api.ReasonLedgerUnavailable, api.ReasonRoleNotAllowed, api.ReasonGateTimeout,
			api.ReasonNoLoadBalancer, api.ReasonBindingNotMade:
			return gate
		}
	}
	return topology.Gate{}
}

func (j judgement) nodesAreSafe() Answer {
	const fix = "use targets of type ip"
	switch {
	case !j.ToNodes:
		return safe
	case j.Local:
		local := binding.LocalTraffic()
		local.Reason = ReasonNodeTargets
		return No(local)
	case j.Leaving.Pod.Sleep == 0:
		return No(problem.New(ReasonNodeTargets, "the load balancer sends to nodes, and a pod may stop before kube-proxy stops sending to it").
			WithFix(fix + ", or give each container a preStop sleep of some seconds"))
	}
	return CannotTell(problem.New(ReasonNodeTargets, "the load balancer sends to nodes, so podgate cannot see when a pod gets requests").WithFix(fix))
}

// podsServe keeps a workload that is starting or sick from being judged by the pods that it lacks.
func (j judgement) podsServe() Answer {
	if needed := min(2, j.replicas()); j.Ready == 0 || j.Leaving.Workload.Kind != "" && j.Ready < needed {
		return CannotTell(problem.New(ReasonNotServing, "too few of its pods are Ready for one to be sure to remain").WithFix("see podgate explain, unless it is only starting"))
	}
	return safe
}

func unread(what string, err error) Answer {
	return CannotTell(problem.New(ReasonCannotBeJudged, "%s cannot be read: %s", what, err))
}
