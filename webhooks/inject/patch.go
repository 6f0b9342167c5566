package inject

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

// change is a JSON patch, and what to tell the user. It only adds, bar lengthening a sleep.
type change struct {
	Preview
	operations []operation
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func (c *change) add(path string, value any) {
	c.operations = append(c.operations, operation{Op: "add", Path: path, Value: value})
}

func (c *change) addGate(p *pod) {
	gate := corev1.PodReadinessGate{ConditionType: api.Gate}
	switch c.Gate = !p.hasGate(); {
	case !c.Gate:
	case len(p.Spec.ReadinessGates) == 0:
		c.add("/spec/readinessGates", []corev1.PodReadinessGate{gate})
	default:
		c.add("/spec/readinessGates/-", gate)
	}
}

// addHold gives a sleep to each container with no preStop hook, or one that only sleeps. The sleep
// spends the grace period, so that grows by as much, once: a later invocation only covers
// containers added since. drained is set if the drain takes a pod that the hold does not cover, which
// then needs no warning.
func (c *change) addHold(p *pod, hold time.Duration, drained bool) {
	seconds, held := p.injectedHold()
	if !held {
		seconds = int64(hold / time.Second)
	}
	if seconds == 0 || p.grace() <= 0 {
		return
	}
	added := c.addSleeps(p, seconds, drained)
	c.Hold = added
	// A sleep longer than the grace period would get the pod rejected.
	if added && !held || held && p.grace() < seconds {
		c.add("/spec/terminationGracePeriodSeconds", min(p.grace(), math.MaxInt64-seconds)+seconds)
	}
	if added && !held {
		c.annotate(p, api.AnnotationInjectedHold, strconv.FormatInt(seconds, 10)+"s")
	}
}

func (c *change) addSleeps(p *pod, seconds int64, drained bool) (added bool) {
	sleep := &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
	for i, container := range p.Spec.Containers {
		path := fmt.Sprintf("/spec/containers/%d/lifecycle", i)
		h := container.preStop()
		switch own, onlySleeps := topology.SleepOf(h); {
		case container.Lifecycle == nil:
			c.add(path, lifecycle{PreStop: sleep})
		case h == nil, drained && onlySleeps && own < seconds:
			// The sleep action takes the place of a command, which needs a program in the image.
			c.add(path+"/preStop", sleep)
		case !drained && (h.Sleep == nil || own < seconds):
			c.warn(problem.New(api.ReasonOwnPreStopKept, "container %s keeps its own preStop hook and gets no hold", api.Quote(container.Name)).
				WithFix("make the hook last %ds, or remove it", seconds))
			continue
		default:
			continue
		}
		added = true
	}
	return added
}

// injectedHold believes the annotation only beside a sleep of that length, since it may have been
// copied from another pod.
func (p *pod) injectedHold() (seconds int64, held bool) {
	value, found := p.Metadata.Annotations[api.AnnotationInjectedHold]
	if !found {
		return 0, false
	}
	hold, err := api.ParseDuration(value, api.MaxHold)
	seconds = int64(hold / time.Second)
	return seconds, err == nil && seconds > 0 && slices.ContainsFunc(p.Spec.Containers, func(c container) bool { return c.sleeps(seconds) || c.lostSleep() })
}

// annotate gives up where one more annotation would get the pod rejected.
func (c *change) annotate(p *pod, key, value string) {
	size := len(key) + len(value)
	for k, v := range p.Metadata.Annotations {
		size += len(k) + len(v)
	}
	switch {
	case size > validation.TotalAnnotationSizeLimitB:
	case len(p.Metadata.Annotations) == 0:
		c.add("/metadata/annotations", map[string]string{key: value})
	default:
		c.add("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), value)
	}
}
