package node

import (
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pod annotations that override a namespace's Settings. A pod chooses its zone the usual way, with
// a node selector on topology.kubernetes.io/zone.
const (
	// ReadyAfterAnnotation is a duration, or Never.
	ReadyAfterAnnotation = "lab.podgate.io/ready-after"
	// Never keeps the containers unready until SetReady.
	Never = "never"
	// IPAnnotation pins the pod's IPv4 address. ReserveIP gives one that no other pod gets.
	IPAnnotation = "lab.podgate.io/ip"
)

// Settings say how a namespace's pods start.
type Settings struct {
	// ReadyAfter is the time from a pod's creation to ContainersReady.
	ReadyAfter time.Duration
	// DualStack gives pods an IPv6 address as well.
	DualStack bool
	// ReuseIPs gives a new pod the address that was last freed in its namespace.
	ReuseIPs bool
}

// Configure applies to the namespace's pods from now on.
func (n *Nodes) Configure(namespace string, settings Settings) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.settings[namespace] = settings
}

// ReserveIP returns an address in the first zone that the nodes will not hand out by themselves.
func (n *Nodes) ReserveIP() netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.nextIP(n.hosts[0])
}

// SetReady makes the pod's readiness probe pass or fail from now on. An application that has
// started goes on serving while its probe fails.
func (n *Nodes) SetReady(pod *corev1.Pod, ready bool) error {
	return n.control(pod, func(s *sandbox) {
		s.probeFails = !ready
		if now := time.Now(); ready && s.startsAt.After(now) {
			s.startsAt = now
		}
	})
}

// SetHealth sets the status code of the pod's HealthPath. Readiness is not affected.
func (n *Nodes) SetHealth(pod *corev1.Pod, code int) error {
	return n.control(pod, func(s *sandbox) { s.health.Store(int64(code)) })
}

// Fail ends the pod at once in phase Failed, with no deletion timestamp.
func (n *Nodes) Fail(pod *corev1.Pod) error {
	return n.control(pod, func(s *sandbox) {
		s.failed = true
		n.terminate(s, time.Now(), 0)
	})
}

// Shutdown does what a node that is powering off does: it runs the pod's preStop hooks, and only
// then marks it DisruptionTarget and Failed, with no deletion timestamp.
func (n *Nodes) Shutdown(pod *corev1.Pod) error {
	return n.control(pod, func(s *sandbox) {
		s.failed, s.disrupted = true, true
		n.terminate(s, time.Now(), s.grace)
	})
}

func (n *Nodes) control(pod *corev1.Pod, change func(*sandbox)) error {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.sandboxes[name]
	if s == nil || s.uid != pod.UID {
		return fmt.Errorf("pod %s is not on a node; wait until it has an IP", name)
	}
	change(s)
	n.queue.Add(name)
	return nil
}
