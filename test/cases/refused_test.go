package cases_test

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/podgate/podgate/test/lab"
)

var creates = request{"pods", admissionv1.Create}

// A policy caps grace periods below what the hold needs: pods start with no sleep, and the drain covers them.
func TestCapOnGracePeriodsLeavesPodsToTheDrain(t *testing.T) {
	e := newEnv(t)
	e.enforce(creates, "object.spec.terminationGracePeriodSeconds <= 30")
	app, pods := e.serve("web", 2)
	e.wantInjection(pods[0], gated)
	e.awaitEvent(pods[0], "HoldRefused", "the drain covers it")
	e.NoFailures(e.whileLeaving(app.Group, func() { e.Must(e.Roll(e.Ctx, app)) }, pods...))
}

// A policy forbids hooks, and these controllers' statuses do not tell of failed creates: their pods start too.
func TestPolicyAgainstHooksStopsNoSet(t *testing.T) {
	e := newEnv(t)
	e.enforce(creates, "object.spec.containers.all(c, !has(c.lifecycle))")
	e.expose("set")
	e.expose("agent")
	e.Create(lab.StatefulSet(e.NS, "set", 2, withHold()), lab.DaemonSet(e.NS, "agent", withHold()))
	for _, pod := range slices.Concat(e.AwaitPods("set", 2), e.AwaitPods("agent", len(lab.Zones))) {
		e.wantInjection(pod, gated)
		e.AwaitOpen(pod, "TargetHealthy")
	}
}

// The template's grace period is 0, so no hook can run: the drain covers a rollout.
func TestPodsWithNoGracePeriodAreDrained(t *testing.T) {
	e := newEnv(t)
	app, old := e.serve("web", 2, withGrace(0))
	e.wantInjection(old[0], injection{gate: true})
	e.NoFailures(e.whileLeaving(app.Group, func() { e.Must(e.Roll(e.Ctx, app)) }, old...))
}
