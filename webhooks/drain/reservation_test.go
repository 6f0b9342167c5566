package drain_test

import (
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestEvictionAskedAgainUsesTheReservationOfItsFailedStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		pod := s.app("web", 0)
		s.patchErr = apierrors.NewTimeoutError("too slow", 0)
		if s.Handle(t.Context(), evicting(pod, nil)).Allowed || s.budget.Status.DisruptionsAllowed != 0 {
			t.Fatalf("want a refusal that leaves the reservation, have %+v", s.budget.Status)
		}
		time.Sleep(5 * time.Minute)
		s.patchErr = nil
		s.Handle(t.Context(), evicting(pod, nil))
		d := s.cache.Pods.Get(pod.Namespace, pod.Name).Drain
		if d == nil || !s.budget.Status.DisruptedPods[pod.Name].Time.Equal(d.Deadline) {
			t.Errorf("want a drain with a reservation until its deadline, have %+v and %+v", d, s.budget.Status)
		}
	})
}
