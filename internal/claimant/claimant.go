// Package claimant is the step that every source of bindings shares: make the plan, declare its
// targets, and report its problems. It waits for neither AWS nor Kubernetes.
package claimant

import (
	"slices"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/internal/queue"
)

// A group that refuses a namespace has its tags read again this often, so that a new tag need not
// wait for the drift interval. Waiting pods make it urgent.
const (
	consentRecheck       = time.Minute
	urgentConsentRecheck = 10 * time.Second
)

// Syncer is safe for concurrent use, on one goroutine for each source.
type Syncer struct {
	Resolver *binding.Resolver
	Accounts *account.Set
	Events   *event.Recorder
	Metrics  *metrics.Metrics
}

// Result is the outcome of a Sync.
type Result struct {
	binding.Plan
	// Waiting are the declared pods that have a closed gate.
	Waiting []*topology.Pod
	// Again is when to sync again even if nothing changes, or zero.
	Again time.Duration
}

// Sync brings the declared targets of one source up to the cache. Problems are told to subject,
// unless it is nil. Live puts its look-ups ahead of start-up work.
func (s *Syncer) Sync(source binding.Source, subject *event.Subject, live bool) Result {
	plan := s.Resolver.Plan(source)
	s.Accounts.Watch(source, plan.Refs(), live)
	if plan.Partial() {
		plan = s.Resolver.Plan(source) // An answer that came before Watch is not announced.
	}
	s.Resolver.Track(&plan)
	d := s.Resolver.PodClaims(&plan)
	s.Accounts.Declare(&d)

	tellIn := s.report(source, subject, slices.Concat(plan.Problems(), d.Notices), d.Unprotected)
	untold := tellIn > 0 && tellIn <= event.Settle
	return Result{Plan: plan, Waiting: d.Waiting, Again: queue.Sooner(tellIn, s.recheckConsent(&plan, untold))}
}

func (s *Syncer) report(source binding.Source, subject *event.Subject, problems []binding.Problem, unprotected []*topology.Pod) (again time.Duration) {
	if subject == nil {
		subject, problems, unprotected = &event.Subject{}, nil, nil
	}
	s.Metrics.Standing(source, unprotected, problems)
	// A namespace that keeps LBC and has not opted in has asked for nothing, so it is not warned.
	if len(unprotected) > 0 && (source.Kind != binding.KindCompanion || s.optedIn(source.Namespace)) {
		problems = append(problems, *binding.Problemf(api.ReasonUnprotectedPods,
			"some targets have no gate, so replacing them may drop requests: label the namespace %s=%s, and restart pods that were created before that or while the webhook was down",
			api.LabelInject, api.InjectEnabled))
	}
	return s.Events.Standing(source, *subject, problems)
}

func (s *Syncer) optedIn(namespace string) bool {
	ns := s.Resolver.Store.Namespaces.Get("", namespace)
	if ns == nil {
		return false
	}
	mode, _ := api.ParseInjectMode(ns.Labels)
	return mode.OptedIn()
}

// recheckConsent reads the tags at once for a refusal that is new, since it may rest on old ones.
func (s *Syncer) recheckConsent(plan *binding.Plan, isNew bool) (again time.Duration) {
	for i := range plan.Bindings {
		b := &plan.Bindings[i]
		if b.Problem == nil || b.Problem.Reason != api.ReasonGroupNotAllowed && b.Problem.Reason != api.ReasonGroupOwnedByLBC {
			continue
		}
		interval := consentRecheck
		if len(s.Resolver.Store.WaitingIn(b.Service)) > 0 {
			interval = urgentConsentRecheck
		}
		maxAge := interval / 2
		if isNew {
			maxAge = event.Settle
		}
		s.Accounts.Refresh(b.Ref, time.Now().Add(-maxAge))
		again = queue.Sooner(again, interval)
	}
	return again
}
