package survey

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
)

// eventLife is a little longer than the controller takes to tell a lasting problem again.
const eventLife = 35 * time.Minute

// Event is a warning of the controller's. Nothing withdraws it when its cause is mended.
type Event struct {
	Reason  api.Reason
	Message string
	At      time.Time
}

// readEvents keeps those recent enough to stand.
func (s *Survey) readEvents(ctx context.Context, namespace string) {
	selector := fields.Set{"source": api.Name, "type": corev1.EventTypeWarning}.String() + ",involvedObject.kind!=Pod"
	list, err := s.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		s.Note("Events cannot be listed, so the controller's warnings about Ingresses are left out")
		return
	}
	s.events = map[types.UID][]Event{}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	for i := range list.Items {
		if e := &list.Items[i]; s.Client.Now().Sub(e.LastTimestamp.Time) < eventLife {
			uid := e.InvolvedObject.UID
			s.events[uid] = append(s.events[uid], Event{Reason: api.Reason(e.Reason), Message: e.Message, At: e.LastTimestamp.Time})
		}
	}
}

// Events returns the recent warnings about a source, newest first.
func (s *Survey) Events(source binding.Source) []Event {
	if tgb := s.Store.Bindings.Get(source.Namespace, source.Name); tgb != nil && source.Kind == binding.KindCompanion {
		return s.events[tgb.UID]
	}
	if ing := s.Store.Ingresses.Get(source.Namespace, source.Name); ing != nil && source.Kind == binding.KindIngress {
		return s.events[ing.UID]
	}
	return nil
}

// GroupEvent returns the newest warning about a binding's group that the survey could not check
// itself, unless a pod that was created later has turned healthy behind it.
func (s *Survey) GroupEvent(b *binding.Binding) (Event, bool) {
	for _, e := range s.Events(b.Source) {
		checked := s.Described(b) && (e.Reason == api.ReasonGroupNotFound || e.Reason == api.ReasonGroupOwnedByLBC ||
			e.Reason == api.ReasonGroupNotAllowed && s.Cluster != "")
		if !checked && strings.Contains(e.Message, "target group "+binding.GroupName(b.Ref.Group)) && !s.servedSince(b, e.At) {
			return e, true
		}
	}
	return Event{}, false
}

func (s *Survey) servedSince(b *binding.Binding, t time.Time) bool {
	for _, p := range s.PodsOf(b.Service) {
		if told, found := Reported(p); found && told.Reason == api.ReasonTargetHealthy && p.Created.After(t) {
			return true
		}
	}
	return false
}
