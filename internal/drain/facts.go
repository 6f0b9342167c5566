// Package drain decides when a pod's deletion is put off, so that it is deregistered first and
// deleted afterwards.
//
// [Gather] collects the facts from the cache, and [Decide] is a pure function of them. Only a
// verdict other than [Pass] is worth API calls: [Facts.Confirm] then replaces the cache's guesses,
// and Decide is asked again. The webhook, the controller and the commands share all of it.
package drain

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Holds are the default holds behind an Application and a Network Load Balancer.
type Holds struct{ Hold, NetworkHold time.Duration }

// For returns how long a pod must go on serving after its deregistration is asked for.
func (h Holds) For(settings api.Settings, front binding.Front) time.Duration {
	switch {
	case settings.Hold != nil:
		return *settings.Hold
	case front.Network:
		return h.NetworkHold
	}
	return h.Hold
}

// Request is a delete or an eviction.
type Request struct {
	By api.Caller
	// Grace is the caller's grace period in seconds, if it gave one.
	Grace  *int64
	DryRun bool
	// Pinned is set for a delete of one version of the pod, which marking the pod would make fail.
	Pinned bool
}

// Facts are all that a verdict depends on.
type Facts struct {
	Request
	Now time.Time
	Pod *topology.Pod
	// Enabled is set if the namespace has opted in, and neither it nor the pod has opted out.
	Enabled bool
	Hold    time.Duration
	Front   binding.Front
	// Backends are the pod's Services that lead to a load balancer.
	Backends []Backend
	Workload Workload
	// Draining are the other pods of the same controller that are being drained.
	Draining []*topology.Pod
	// NodeGone and NodeEnd are known only after Confirm. NodeEnd is zero unless the end is announced.
	NodeGone bool
	NodeEnd  time.Time
	// NodeMargin is how much later than NodeEnd the node is likely to end.
	NodeMargin time.Duration
	// Turned is set if Argo Rollouts has turned a Service that podgate binds to another revision of the pod.
	Turned bool

	// The rest is for the caller of Gather to fill in.

	// Late is set if the leader says that deregistrations are late or failing.
	Late bool
	// Queue is about how long a deregistration would wait for its turn.
	Queue time.Duration
	// Admitted are the pods whose leaving this replica has just agreed to, which the cache may not show.
	Admitted sets.Set[types.UID]
	// OtherReplicas is how many more may be answering requests at this moment.
	OtherReplicas int
}

// Backend is one Service, with its pods other than the one that leaves.
type Backend struct {
	Service  topology.Key
	Selector labels.Set
	// Observed is set if another controller registers its pods.
	Observed bool
	Others   Others
	// Draining is set if one of its pods is being drained, and so is not among the Others.
	Draining bool
}

// Others counts, up to a limit, the pods that pass a test. Most requests are decided by the first
// few, so none copies a large Service's pods.
type Others func(limit int, is func(*topology.Pod) bool) int

// Any reports whether one of the pods passes a test.
func (o Others) Any(is func(*topology.Pod) bool) bool { return o(1, is) > 0 }

func othersBehind(store *topology.Store, svc *topology.Service, p *topology.Pod) Others {
	return func(limit int, is func(*topology.Pod) bool) int {
		return len(store.PodsBehind(svc, limit, func(other *topology.Pod) bool { return is(other) && StaysBeside(other, p, svc) }))
	}
}

// Gather collects what the cache knows about a pod that is asked to leave.
func Gather(sources *binding.Registry, holds Holds, p *topology.Pod, request Request, now time.Time) *Facts {
	store := sources.Store
	f := &Facts{Request: request, Now: now, Pod: p, Enabled: Enabled(sources.Scope, p), Workload: workloadOf(store, p)}
	draining := slices.DeleteFunc(store.DrainingPods(p.Namespace), func(other *topology.Pod) bool { return other.UID == p.UID })
	for _, svc := range store.ServicesOf(p) {
		front := sources.FrontOf(svc)
		if len(front.Siblings) > 0 && len(front.Siblings) >= len(sources.ForService(svc.Key())) {
			f.Front.Siblings = append(f.Front.Siblings, front.Siblings...)
		} else if front.Backend && HasPortFor(p, svc) {
			f.Front.Add(front)
			f.Backends = append(f.Backends, Backend{
				Service: svc.Key(), Selector: svc.Selector, Observed: front.Observed, Others: othersBehind(store, svc, p),
				Draining: slices.ContainsFunc(draining, func(other *topology.Pod) bool { return store.Has(svc, other) }),
			})
		}
	}
	f.noteOtherRevisions(sources)
	f.Hold = holds.For(sources.Settings(p), f.Front)
	f.Draining = slices.DeleteFunc(draining, func(other *topology.Pod) bool { return other.Controller != p.Controller })
	return f
}

// StaysBeside holds for a pod that is not p, that can be a target of a Service, and that nobody has asked to leave.
func StaysBeside(other, p *topology.Pod, svc *topology.Service) bool {
	return other.UID != p.UID && !other.Leaving() && other.Drain == nil && HasPortFor(other, svc)
}

// HasPortFor is false for a pod that only shares a Service's selector, such as a worker.
func HasPortFor(p *topology.Pod, svc *topology.Service) bool {
	return len(svc.Selector) == 0 || slices.ContainsFunc(svc.Ports, func(port topology.ServicePort) bool {
		return port.TargetPort.StrVal == "" || p.HasPortNamed(port.TargetPort.StrVal)
	})
}

// Enabled reports whether a pod's labels and annotations, and its namespace's, let it be drained.
func Enabled(scope *binding.Scope, p *topology.Pod) bool {
	ns := scope.Store.Namespaces.Get("", p.Namespace)
	if ns == nil || ns.Deleting() || !scope.Covers(ns) {
		return false
	}
	ofNamespace, _ := api.ParseInjectMode(ns.Labels)
	ofPod, _ := api.ParseInjectMode(p.Labels)
	return ofNamespace.OptedIn() && ofPod != api.InjectDisabled && !api.OptsOutOfDrain(p.Annotations, p.Labels, ns.Annotations, ns.Labels)
}

// DeploymentOf returns the name of the Deployment behind a pod of a ReplicaSet, or "".
func DeploymentOf(p *topology.Pod) string {
	if kind, name := p.WorkloadName(); kind == KindReplicaSet && p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" {
		return name
	}
	return ""
}

// gateSays reports whether one of the pod's gates has one of these reasons.
func gateSays(p *topology.Pod, reasons ...api.Reason) bool {
	return slices.ContainsFunc(p.Gates, func(g topology.Gate) bool { return slices.Contains(reasons, g.Reason) })
}

// SeenHealthy reports whether a pod's gate shows that the load balancer uses it.
func SeenHealthy(p *topology.Pod) bool {
	return topology.IsPodSuitableAsIPTarget(p) && p.ClosedByOther == "" && gateSays(p, api.ReasonTargetHealthy, api.ReasonDeregistrationBehind)
}

// MayBeHealthy reports whether only AWS can tell if the load balancer uses a pod, as when it has no gate.
func MayBeHealthy(p *topology.Pod) bool {
	return topology.IsPodSuitableAsIPTarget(p) && p.Ready && !SeenHealthy(p)
}
