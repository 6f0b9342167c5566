package topology

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podgate/podgate/internal/api"
)

// Lifecycle is what decides how a pod may leave.
type Lifecycle struct {
	// Controller is the UID of the pod's controller, if it has one.
	Controller types.UID
	// Sleep is how long the pod surely goes on serving once it is deleted.
	Sleep time.Duration
	// Drain is nil unless podgate has put off a request to remove the pod.
	Drain *api.Drain
	// Node is empty until the pod is scheduled, and Running is set while that is its phase.
	Node    string
	Running bool
	// OtherGatesOpen is set if the pod has gates of AWS Load Balancer Controller or EKS Auto Mode, and all are open.
	OtherGatesOpen bool
	// Unschedulable is the scheduler's message, for as long as it finds no node.
	Unschedulable string
	// Ready is the pod's condition, which includes every gate.
	Ready bool
}

func lifecycleOf(in *corev1.Pod) Lifecycle {
	l := Lifecycle{
		Sleep: ShortestSleep(&in.Spec), Drain: drainOf(in),
		Node: in.Spec.NodeName, Running: in.Status.Phase == corev1.PodRunning, OtherGatesOpen: otherGatesOpen(in),
		Ready: condition(&in.Status, corev1.PodReady).Status == corev1.ConditionTrue,
	}
	if owner := metav1.GetControllerOfNoCopy(in); owner != nil {
		l.Controller = owner.UID
	}
	if c := condition(&in.Status, corev1.PodScheduled); c.Reason == corev1.PodReasonUnschedulable {
		l.Unschedulable = c.Reason + ": " + c.Message
	}
	return l
}

// drainOf takes no record that was written through pods/status. Many may write there who may not remove
// the pod, and the API server does not let them choose the managed fields that show it.
func drainOf(in *corev1.Pod) *api.Drain {
	d := api.ParseDrain(in.Annotations, in.UID)
	if d == nil {
		return nil
	}
	for _, entry := range in.ManagedFields {
		if entry.Subresource != "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), api.AnnotationDrainState) {
			return nil
		}
	}
	return d
}

// ShortestSleep goes by the container that stops first, since any may be a proxy in the path of
// requests. A native sidecar gets its SIGTERM last, but its hook starts at once and may stop it.
func ShortestSleep(spec *corev1.PodSpec) time.Duration {
	seconds := min(ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), math.MaxInt32)
	for i := range spec.Containers {
		sleep, _ := SleepOf(preStop(&spec.Containers[i]))
		seconds = min(seconds, sleep)
	}
	for i := range spec.InitContainers {
		if hook := preStop(&spec.InitContainers[i]); hook != nil {
			if _, onlySleeps := SleepOf(hook); !onlySleeps {
				return 0
			}
		}
	}
	return time.Duration(max(0, seconds)) * time.Second
}

func preStop(c *corev1.Container) *corev1.LifecycleHandler {
	if c.Lifecycle == nil {
		return nil
	}
	return c.Lifecycle.PreStop
}

// SleepOf recognises a hook that does nothing but sleep: the sleep action, "sleep N", or that in a shell.
func SleepOf(hook *corev1.LifecycleHandler) (seconds int64, onlySleeps bool) {
	switch {
	case hook == nil:
		return 0, false
	case hook.Sleep != nil:
		return hook.Sleep.Seconds, true
	case hook.Exec == nil:
		return 0, false
	}
	words := hook.Exec.Command
	if len(words) == 3 && words[1] == "-c" && slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(words[0])) {
		words = strings.Fields(strings.TrimRight(words[2], "; \t\n"))
		if len(words) == 3 && words[0] == "exec" {
			words = words[1:]
		}
	}
	if len(words) != 2 || !slices.Contains([]string{"sleep", "/bin/sleep", "/usr/bin/sleep"}, words[0]) {
		return 0, false
	}
	number, unit := strings.TrimSuffix(words[1], "s"), 1.0
	if minutes, found := strings.CutSuffix(words[1], "m"); found {
		number, unit = minutes, 60
	}
	n, err := strconv.ParseFloat(number, 64)
	if err != nil || !(n >= 0 && n < math.MaxInt32) {
		return 0, false
	}
	return int64(n * unit), true
}

// Draining reports whether a pod has a drain, and has not begun to terminate.
func (p *Pod) Draining() bool { return p != nil && p.Drain != nil && !p.Deleting() }

// DrainingPods returns the pods of a namespace for which [Pod.Draining] is true.
func (s *Store) DrainingPods(namespace string) []*Pod { return s.Pods.find(byDraining, namespace, "") }

// AllDrainingPods is DrainingPods for every namespace.
func (s *Store) AllDrainingPods() []*Pod { return s.Pods.findEverywhere(byDraining, "") }

// All is the limit that leaves nothing out.
const All = math.MaxInt

// PodsBehind returns, each once and up to a limit, the pods that pass a test and that a Service has
// in its slices and still selects. The test comes first, as it is cheaper, and must not use the Store.
func (s *Store) PodsBehind(svc *Service, limit int, test func(*Pod) bool) (pods []*Pod) {
	all, seen, selects := s.SlicesOf(svc), map[*Pod]bool{}, svc.matcher()
	s.Pods.mu.RLock()
	defer s.Pods.mu.RUnlock()
	byName := s.Pods.objects[svc.Namespace]
	for _, slice := range all {
		for _, e := range slice.Endpoints {
			if len(pods) == limit {
				return pods
			}
			if p := byName[e.Pod]; p != nil && test(p) && e.refersTo(p, slice.HandMade) && !seen[p] && selects(p.Labels) {
				seen[p], pods = true, append(pods, p)
			}
		}
	}
	return pods
}

// PodsOf returns the pods that belong to a Service, also those that are in no slice yet.
func (s *Store) PodsOf(svc *Service) (pods []*Pod) {
	if len(svc.Selector) == 0 {
		return sorted(s.PodsBehind(svc, All, func(*Pod) bool { return true }))
	}
	selects := svc.matcher()
	s.Pods.mu.RLock()
	defer s.Pods.mu.RUnlock()
	for _, p := range s.Pods.objects[svc.Namespace] {
		if selects(p.Labels) {
			pods = append(pods, p)
		}
	}
	return sorted(pods)
}

// WorkloadName splits [Pod.Workload]. For a ReplicaSet's pod, the name is that of its Deployment or Rollout.
func (p *Pod) WorkloadName() (kind, name string) {
	kind, name, _ = strings.Cut(p.Workload, "/")
	return kind, name
}
