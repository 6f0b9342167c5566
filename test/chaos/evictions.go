package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab"
)

// longestEvictionPause is the most time from the end of one eviction of an app's pod to the next.
const longestEvictionPause = 20 * time.Second

// addBudgets lets the first two apps, one with its own hook and one without, lose one pod at a time.
func (s *storm) addBudgets(ctx context.Context) error {
	var errs []error
	for _, app := range s.apps[:2] {
		errs = append(errs, s.Create(ctx, lab.Budget(app.Namespace, app.Name, stormSize.replicas-1)))
	}
	return errors.Join(errs...)
}

// keepEvicting evicts a Ready pod now and then, whatever the faults. It gives up one that meets an
// error, as kubectl drain does, and the one under way when the storm ends. podgate must undo those drains.
func (s *storm) keepEvicting(ctx context.Context, app lab.App, random *rand.Rand) {
	for lab.Sleep(ctx, time.Duration(random.Int64N(int64(longestEvictionPause)))) == nil {
		pods, _ := s.Pods(ctx, app.Namespace, app.Name) // There are none while the API server is away.
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !lab.IsTrue(pod, corev1.PodReady) })
		if len(pods) > 0 && s.EvictAndWait(ctx, pods[random.IntN(len(pods))]) == nil {
			s.evictions.Add(1)
		}
	}
}

// drainingLeader returns the leader at a moment when a drain is under way.
func (s *storm) drainingLeader(ctx context.Context) (*lab.Replica, error) {
	leader, err := s.podgate.Leader(ctx)
	if err != nil {
		return nil, err
	}
	return leader, lab.Eventually(ctx, func() error {
		var pods corev1.PodList
		err := s.Client.List(ctx, &pods, client.InNamespace(s.apps[0].Namespace), client.HasLabels{lab.DrainingLabel})
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
			return errors.Join(err, errors.New("no pod is being drained"))
		}
		return nil
	})
}

func leftInDrain(complaint error) finding {
	f := finding{what: "pods left marked or parted", value: "0", bad: complaint != nil}
	if f.bad {
		f.value = complaint.Error()
	}
	return f
}
