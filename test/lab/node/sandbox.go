package node

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// sandbox is what the kubelet knows of one pod. Nodes.mu guards it.
type sandbox struct {
	name     types.NamespacedName
	uid      types.UID
	host     host
	settings Settings
	ips      []netip.Addr
	grace    time.Duration
	// sleeps is the preStop sleep of each declared port's container; longest is over all containers.
	sleeps  map[uint16]time.Duration
	longest time.Duration

	startsAt, stopping, deadline            time.Time
	probeFails, failed, disrupted, released bool
	health                                  atomic.Int64
	servers                                 map[uint16]*server

	// reported is kept here because the informer's copy lags behind our own patches.
	reported   report
	reportedAt time.Time
	readyDue   time.Time
}

func (n *Nodes) newSandbox(pod *corev1.Pod, h host, now time.Time) *sandbox {
	settings := n.settings[pod.Namespace]
	s := &sandbox{
		name:     types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		uid:      pod.UID,
		host:     h,
		settings: settings,
		ips:      []netip.Addr{n.chooseIP(pod, h, settings)},
		grace:    time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 30)) * time.Second,
		startsAt: now.Add(startDelay(pod, settings)),
		servers:  map[uint16]*server{},
		reported: reportOf(pod),
	}
	s.health.Store(http.StatusOK)
	s.readSleeps(pod)
	if settings.DualStack {
		s.ips = append(s.ips, IPv6(s.ips[0]))
	}
	for _, ip := range s.ips {
		n.byAddress[ip] = append(n.byAddress[ip], s)
	}
	n.sandboxes[s.name] = s
	return s
}

func startDelay(pod *corev1.Pod, settings Settings) time.Duration {
	value := pod.Annotations[ReadyAfterAnnotation]
	if isTrue(pod, corev1.ContainersReady) {
		return 0
	} else if value == Never {
		return 365 * 24 * time.Hour
	} else if delay, err := time.ParseDuration(value); err == nil {
		return delay
	}
	return settings.ReadyAfter
}

func (s *sandbox) readSleeps(pod *corev1.Pod) {
	s.sleeps = map[uint16]time.Duration{}
	add := func(c corev1.Container, sleep time.Duration) {
		s.longest = max(s.longest, sleep)
		for _, port := range c.Ports {
			s.sleeps[uint16(port.ContainerPort)] = sleep
		}
	}
	for _, c := range pod.Spec.Containers {
		add(c, preStopSleep(c))
	}
	// A native sidecar gets SIGTERM only after the main containers have exited.
	main := s.longest
	for _, c := range pod.Spec.InitContainers {
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(c, max(main, preStopSleep(c)))
		}
	}
}

// preStopSleep understands the sleep action, and commands that say `sleep N`. Other hooks take no time.
func preStopSleep(c corev1.Container) time.Duration {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return 0
	}
	hook := c.Lifecycle.PreStop
	if hook.Sleep != nil {
		return time.Duration(hook.Sleep.Seconds) * time.Second
	}
	if hook.Exec != nil {
		words := strings.Fields(strings.Join(hook.Exec.Command, " "))
		if i := slices.IndexFunc(words, func(w string) bool { return strings.HasSuffix(w, "sleep") }); i >= 0 && i+1 < len(words) {
			sleep, _ := time.ParseDuration(words[i+1] + "s")
			return sleep
		}
	}
	return 0
}

// terminate starts the preStop hooks. A second call can only shorten the grace period.
func (s *sandbox) terminate(now time.Time, grace time.Duration) {
	if s.stopping.IsZero() {
		s.stopping, s.deadline = now, now.Add(grace)
	}
	s.deadline = earlier(s.deadline, now.Add(grace))
}

// sigterm is when a container with this preStop sleep exits. It is zero until the pod terminates.
func (s *sandbox) sigterm(sleep time.Duration) time.Time {
	if s.stopping.IsZero() {
		return time.Time{}
	}
	return earlier(s.stopping.Add(sleep), s.deadline)
}

func (s *sandbox) exited(sleep time.Duration, now time.Time) bool {
	return !s.stopping.IsZero() && !now.Before(s.sigterm(sleep))
}

// listens reports whether the application accepts connections. One that declares no port accepts
// them on any.
func (s *sandbox) listens(port uint16, now time.Time) bool {
	sleep, declared := s.sleeps[port]
	if len(s.sleeps) == 0 {
		sleep, declared = s.longest, true
	}
	return declared && !now.Before(s.startsAt) && !s.exited(sleep, now)
}

// nextChange is the next time at which something happens to the pod by itself, or zero.
func (s *sandbox) nextChange(now time.Time) (next time.Time) {
	times := []time.Time{s.startsAt, s.readyDue, s.sigterm(s.longest)}
	for _, sleep := range s.sleeps {
		times = append(times, s.sigterm(sleep))
	}
	for _, t := range times {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
