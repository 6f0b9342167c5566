// Package event tells users of problems through Kubernetes Events, each once.
package event

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/topology"
	"k8s.io/client-go/tools/record"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// Reminder is how often a problem that lasts is told again, since Events expire after an hour.
const Reminder = 30 * time.Minute

// Subject is the object that an Event is about. The Event goes to its namespace.
type Subject = corev1.ObjectReference

func subject(apiVersion, kind string, m *topology.Meta) Subject {
	return Subject{APIVersion: apiVersion, Kind: kind, Namespace: m.Namespace, Name: m.Name, UID: m.UID}
}

// Pod returns a pod as a Subject.
func Pod(m *topology.Meta) Subject { return subject("v1", "Pod", m) }

// Ingress returns an Ingress as a Subject.
func Ingress(m *topology.Meta) Subject { return subject("networking.k8s.io/v1", "Ingress", m) }

// Binding returns a TargetGroupBinding as a Subject.
func Binding(m *topology.Meta) Subject {
	return subject(topology.BindingResource.GroupVersion().String(), "TargetGroupBinding", m)
}

// Namespace returns a namespace as a Subject, with Events that its own users can see.
func Namespace(m *topology.Meta) Subject {
	s := subject("v1", "Namespace", m)
	s.Namespace = m.Name
	return s
}

// Recorder never blocks.
type Recorder struct {
	sink record.EventRecorder

	mu   sync.Mutex
	told map[binding.Source]map[telling]time.Time
}

type telling struct {
	subject Subject
	problem binding.Problem
}

// NewRecorder returns a Recorder that writes to sink.
func NewRecorder(sink record.EventRecorder) *Recorder {
	return &Recorder{sink: sink, told: map[binding.Source]map[telling]time.Time{}}
}

// Warn tells of something that has just happened.
func (r *Recorder) Warn(s Subject, reason api.Reason, message string) {
	r.sink.Event(&s, corev1.EventTypeWarning, string(reason), message)
}

// Note is Warn for what needs no action.
func (r *Recorder) Note(s Subject, reason api.Reason, message string) {
	r.sink.Event(&s, corev1.EventTypeNormal, string(reason), message)
}

// Standing replaces the problems that a source has, and warns of those that are new.
func (r *Recorder) Standing(source binding.Source, s Subject, problems []binding.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.told[source]
	if delete(r.told, source); len(problems) == 0 {
		return
	}
	r.told[source] = map[telling]time.Time{}
	for _, problem := range problems {
		t := telling{s, problem}
		at := before[t]
		if _, twice := r.told[source][t]; !twice && time.Since(at) >= Reminder {
			r.Warn(s, problem.Reason, problem.Message)
			at = time.Now()
		}
		if !at.IsZero() {
			r.told[source][t] = at
		}
	}
}
