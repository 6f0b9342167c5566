package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/problem"
)

var (
	waitingGates = prometheus.NewDesc("podgate_waiting_gates", "Pods with a closed gate, by reason.", []string{"reason"}, nil)
	oldestGate   = prometheus.NewDesc("podgate_oldest_waiting_gate_seconds", "How long the oldest of them has waited, by reason.", []string{"reason"}, nil)
	unprotected  = prometheus.NewDesc("podgate_unprotected_pods", "Pods that are targets and have no gate.", nil, nil)
	problems     = prometheus.NewDesc("podgate_binding_problems", "Problems of Ingresses, Services and TargetGroupBindings, by reason.", []string{"reason"}, nil)
)

// state has what the gauges are computed from at each scrape.
type state struct {
	mu      sync.Mutex
	waiting map[topology.Key]wait
	sources map[binding.Object]standing
	// Reasons that were once exported stay so, at zero.
	gateReasons, problemReasons map[api.Reason]bool
}

type wait struct {
	reason api.Reason
	since  time.Time
}

type standing struct {
	unprotected []types.UID
	problems    []api.Reason
}

func newState() *state {
	return &state{
		waiting: map[topology.Key]wait{}, sources: map[binding.Object]standing{},
		gateReasons:    map[api.Reason]bool{api.ReasonWaitingForHealth: true},
		problemReasons: map[api.Reason]bool{api.ReasonInvalidAnnotation: true},
	}
}

// Waiting records why a pod's gate is closed, or with an empty reason, that it is not.
func (s *state) Waiting(pod topology.Key, reason api.Reason, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.waiting, pod); reason != "" {
		s.waiting[pod], s.gateReasons[reason] = wait{reason, since}, true
	}
}

// Standing replaces a source's unprotected pods and problems.
func (s *state) Standing(source binding.Object, pods []*topology.Pod, found []problem.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var now standing
	for _, p := range pods {
		now.unprotected = append(now.unprotected, p.UID)
	}
	for _, p := range found {
		now.problems, s.problemReasons[p.Reason] = append(now.problems, p.Reason), true
	}
	if delete(s.sources, source); len(pods)+len(found) > 0 {
		s.sources[source] = now
	}
}

// Describe implements [prometheus.Collector].
func (s *state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{waitingGates, oldestGate, unprotected, problems} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (s *state) Collect(out chan<- prometheus.Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gates, ages, broken, pods := map[api.Reason]float64{}, map[api.Reason]float64{}, map[api.Reason]float64{}, map[types.UID]bool{}
	for _, w := range s.waiting {
		gates[w.reason]++
		ages[w.reason] = max(ages[w.reason], time.Since(w.since).Seconds())
	}
	for _, source := range s.sources {
		for _, uid := range source.unprotected {
			pods[uid] = true
		}
		for _, reason := range source.problems {
			broken[reason]++
		}
	}
	for reason := range s.gateReasons {
		out <- prometheus.MustNewConstMetric(waitingGates, prometheus.GaugeValue, gates[reason], string(reason))
		out <- prometheus.MustNewConstMetric(oldestGate, prometheus.GaugeValue, ages[reason], string(reason))
	}
	for reason := range s.problemReasons {
		out <- prometheus.MustNewConstMetric(problems, prometheus.GaugeValue, broken[reason], string(reason))
	}
	out <- prometheus.MustNewConstMetric(unprotected, prometheus.GaugeValue, float64(len(pods)))
}
