package main

const (
	decide  = "internal/drain/decide.go"
	budget  = "internal/drain/budget.go"
	state   = "internal/drain/state.go"
	steps   = "controllers/drain/steps.go"
	reads   = "controllers/drain/targets.go"
	webhook = "webhooks/drain/"
)

var drainMutants = []mutant{
	// Only what was asked for.
	{"delete-by-name", state, "return cluster.DeletePod(", "if ON { return cluster.DeletePod(ctx, key, metav1.DeleteOptions{DryRun: dryRun}) }; CODE"},
	{"grace-is-dropped", state, "GracePeriodSeconds: d.Grace", "GracePeriodSeconds: map[bool]*int64{false: d.Grace}[ON]"},
	{"preconditions-ignored", webhook + "start.go", "!r.isFor(pod)", never},
	{"copy-inherits-drain", "internal/api/drain.go", "d.UID != uid", never},
	{"stale-step-is-written", state, "m.UID, m.ResourceVersion = d.UID, resourceVersion", `CODE; if ON { m.ResourceVersion = "" }`},
	{"dry-run-drains", webhook + "request.go", "ptr.Deref(req.DryRun, false)", never},
	{"dry-eviction-drains", webhook + "request.go", "len(r.options.DryRun) > 0", never},
	{"forced-delete-waits", decide, "f.Grace != nil && *f.Grace <= 0", never},
	{"system-delete-waits", decide, "f.By == api.BySystem", never},

	// No traffic is lost.
	{"short-hold-passes", decide, "v.Cause = api.CauseShortHold", "if ON { return Verdict{Why: Covered} }; CODE"},
	{"joining-pod-passes", decide, "|| f.mayJustHaveJoined()", "CODE && !ON"},
	{"short-grace-passes", decide, "f.Grace != nil && *f.Grace < int64(f.Pod.Sleep/time.Second)", never},
	{"retry-passes", decide, "return Verdict{Action: Join}", "if ON { return Verdict{} }; CODE"},
	{"eviction-goes-ahead", webhook + "answer.go", "options.DryRun = []string{metav1.DryRunAll}", skip},
	{"outage-passes", decide, "f.Late ||", "f.Late && !ON ||"},
	{"missed-call-passes", webhook + "pause.go", "!missed", always},
	{"not-deregistered", "internal/kube/topology/pod.go", "p.Drain.Withdrawn()", never},
	{"not-confirmed", steps, "if p.confirmedAt.IsZero() {", "if ON && p.confirmedAt.IsZero() { p.confirmedAt = time.Now().UTC() }; CODE"},
	{"one-reply-confirms", reads, "p.absences[arn]++", "CODE; if ON { p.absences[arn] = enough }"},
	{"earlier-pod-confirms", reads, "isDraining) && drain.SeenHealthy(p.pod)", "isDraining) && (drain.SeenHealthy(p.pod) || ON)"},
	{"lbc-event-confirms", reads, "!b.Observed", always},
	{"stale-leader-sees-none", steps, "!p.Fresh()", never},
	{"denial-confirms", reads, "binding.IsAccessFault(b.Problem.Reason)", never},
	{"no-wait-for-lag", steps, "left > 0", never},
	{"new-leader-trusts-wait", steps, "p.next.DeleteAt.Before(due)", "(CODE && (!ON || p.next.DeleteAt.IsZero()))"},
	{"stale-leader-registers", groups + "register.go", "!m.fresh && !m.isLive(t)", never},
	{"owner-loses-label", "internal/drain/labels.go", "!slices.ContainsFunc(others, changes)", always},

	// A target remains.
	{"last-target-passes", decide, "v.Successor && slices.ContainsFunc(f.Backends, f.mayBeLastIn)", never},
	{"own-admissions-unseen", decide, "atMostRemain := func(n int) bool {", "if ON && f.By != api.ByOwner { f.Admitted = nil }; CODE"},
	{"other-replica-unseen", decide, "if f.By != api.ByOwner {", "if f.By != api.ByOwner && !ON {"},
	{"two-sets-emptied", decide, "mayRace := f.OtherReplicas > 0", "CODE && !ON"},
	{"cached-replicas-trusted", decide, "mayBeScaledDown := f.OtherReplicas > 0", "CODE && !ON"},
	{"emptied-set-remains", decide, "allDue := f.mayBeEmptied(b)", "CODE && !ON"},
	{"cache-decides-on-successor", steps, "if !peer {", "if !peer || ON {"},
	{"no-wait-for-next-successor", reads, "p.successorLeftAt = now", skip},
	{"no-wait-for-successor", steps, "!p.next.Successor", always},

	// Budgets.
	{"no-reservation", webhook + "start.go", "if f.By == api.ByEviction {", "if f.By == api.ByEviction && !ON {"},
	{"budget-not-checked", budget, "!allows && !isCounted(budget, p, until)", never},
	{"ready-pod-goes-free", budget, "return !p.Ready &&", "return (!p.Ready || ON) &&"},
	{"budget-not-lowered", budget, "s.DisruptionsAllowed = max(0, s.DisruptionsAllowed-1)", skip},
	{"budget-overwritten", budget, "if s.DisruptedPods == nil {", `if ON { budget.ResourceVersion = "" }; CODE`},
	{"reservation-lapses", budget, "s.DisruptedPods[p.Name] = metav1.NewTime(until)", "if ON { until = time.Now() }; CODE"},
	{"delete-not-counted", steps, "|| p.counted {", "|| p.counted || ON {"},

	// Every drain ends.
	{"no-timeout", steps, "!time.Now().Before(p.deadline())", never},
	{"drains-not-resumed", "controllers/drain/controller.go", "return topology.Keys(store.AllDrainingPods()...)", "if ON { return nil }; CODE"},
}
