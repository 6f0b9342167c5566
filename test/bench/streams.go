package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/bench/report"
	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/traffic"
)

// streamLength is within what audit states for a graceful pod whose grace period is as long.
const streamLength = 45 * time.Second

// streams rolls a graceful application under long requests, WebSockets, gRPC streams and kept-alive
// connections. Each counts as one request.
func streams(ctx context.Context, a *arena) (report.Figures, error) {
	grace := func(t *corev1.PodTemplateSpec) {
		t.Spec.TerminationGracePeriodSeconds = new(int64(streamLength.Seconds()))
	}
	s, err := leaving{apps: 1, replicas: 4, edits: []lab.PodEdit{lab.Graceful(), grace}}.setUp(ctx, a)
	if err != nil {
		return nil, err
	}
	group := s.apps[0].Group
	// The simulator keeps to a delay only if the group names it.
	a.AWS.SetAttribute(group, "deregistration_delay.timeout_seconds", fmt.Sprint(a.AWS.Config().DrainDelay.Seconds()))
	stop, err := a.Streams(ctx, group, streamLength, traffic.Kinds...)
	if err != nil {
		return nil, err
	}
	a.say("rolling")
	if err = a.roll(ctx, s.apps); err == nil {
		err = a.AwaitSettled(ctx, s.apps...)
	}
	failures := ""
	for kind, result := range stop() {
		s.figures[report.Failed] += float64(result.Failed)
		s.figures[report.Sent] += float64(result.Sent)
		if result.Failed > 0 {
			failures += fmt.Sprintln(kind, result)
		}
	}
	return s.figures, errors.Join(err, s.awaitEnd(ctx), a.save("failures.log", failures))
}
