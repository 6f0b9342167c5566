package main

// mutant breaks one safeguard. Its code must be in the file exactly once. In what that becomes,
// CODE stands for the code itself, and ON for whether the mutant is switched on.
type mutant struct{ name, file, code, becomes string }

const (
	// never and always force a condition, and skip leaves a statement out.
	never  = "((CODE) && !ON)"
	always = "((CODE) || ON)"
	skip   = "if !ON { CODE }"

	groups = "pkg/targetgroup/"
	fate   = "internal/binding/fate.go"
)

var mutants = []mutant{
	// Gates.
	{"any-group-opens", "internal/gate/verdict.go", "return a.rank() - b.rank()", "if ON { a, b = b, a }; CODE"},
	{"no-settle-time", "internal/gate/verdict.go", "f.Now.Before(until)", never},
	{"backend-not-required", "internal/gate/verdict.go", "f.Settings.RequireBackend", never},
	{"no-uid-check", "internal/gate/write.go", "body, err := json.Marshal(patch)", "if ON { patch.UID = nil }; CODE"},
	{"no-version-check", "internal/gate/write.go", "patch.WithResourceVersion(p.ResourceVersion)", skip},
	{"inherited-health", groups + "entry.go", "e.seen.State == Healthy && e.doubtSince.IsZero()", "e.seen.State == Healthy && (e.doubtSince.IsZero() || ON)"},
	{"short-probation", groups + "read.go", "at.Sub(e.doubtSince) >= g.info.Check.TimeToUnhealthy()+readLag", "(CODE || ON && at.Sub(e.doubtSince) >= readLag)"},
	{"doubt-not-restored", groups + "ledger.go", "if t.Doubted {", "if t.Doubted && !ON {"},
	{"zone-as-unattached", groups + "entry.go", `case info.LoadBalancer == "":`, `case info.LoadBalancer == "" || ON:`},

	// Removal.
	{"all-are-exclusive", "internal/binding/permit.go", "strings.TrimSpace(b.Group.Tags[api.TagExclusive]) == r.Cluster", always},
	{"stale-cache-sweeps", fate, "u.Inherited && !fresh()", never},
	{"unclaimed-is-unwanted", fate, "fateOf(wanted || r.frozen(u, member)", "fateOf(wanted && !ON || r.frozen(u, member)"},
	{"error-means-empty", groups + "manager.go", "g.dropClaim(d.Claimant, d.Partial)", "g.dropClaim(d.Claimant, d.Partial && !ON)"},
	{"last-targets-go", groups + "remove.go", "serving && now.Sub(later(e.droppedAt, g.servingSince)) >= unreadyDelay", always},
	{"deletion-ignored", "internal/kube/topology/pod.go", "return p.Deleting() || p.Finished", "return p.Deleting() && !ON || p.Finished"},
	{"failed-removal-is-done", groups + "remove.go", "err == nil || g.vanished(now, err)", always},

	// Consent and ownership.
	{"no-consent", "internal/binding/permit.go", "slices.Contains(allowed, namespace)", always},
	{"writes-for-lbc", "internal/binding/claims.go", "Observe: b.Observed()", "Observe: b.Observed() && !ON"},
	{"register-before-ledger", groups + "register.go", "e.saved == e.record()", always},
	{"ledger-not-restored", "internal/app/lead.go", "t.accounts.Restore(r)", skip},
	{"claimants-not-queued", "internal/app/lead.go", "t.ingresses.Backlog(source.Key)", skip},

	// Convergence.
	{"no-drift-check", groups + "read.go", "interval := g.m.opts.DriftInterval", "CODE; if ON { interval = 24 * time.Hour }"},
	{"slices-not-watched", "controllers/pod/watcher.go", "store.Slices.Watch(w.sliceChanged)", skip},
	{"batch-not-split", groups + "batch.go", "e.batch, e.zonesTried = len(batch)/2, 0", "CODE; if ON { e.batch = 0; e.refusal.fail(now, err) }"},
	{"drain-not-verified", groups + "register.go", "e.verifyAt = now.Add(readLag)", skip},

	// Those that a scripted history covers.
	{"zones-tried-together", groups + "batch.go", `e.zone == "" || len(batch) == 1`, always},
	{"ours-for-ever", groups + "entry.go", "e.ours && !g.mayWrite()", never},
	{"strangers-go-at-once", groups + "remove.go", `return e.owner == "" || e.claimant`, `return e.owner == "" && !ON || e.claimant`},
	{"freed-slot-waits", groups + "remove.go", "g.madeRoom()", skip},
	{"description-not-told", groups + "directory.go", "l.onRead = onRead", skip},
	{"old-description", groups + "entry.go", "if hasPast {", "if ON { e.notInUseAt = time.Time{} }; CODE"},
	{"unclaimed-unready-goes", groups + "remove.go", "case e.fate == Leaving, e.want != nil:", "case e.fate == Leaving, e.want != nil, ON && len(g.claims) == 0:"},
	{"fault-means-unbound", fate, "return unanswered(b.Problem) &&", "return (unanswered(b.Problem) && !ON || b.Problem.Pending()) &&"},
	{"claimants-forgotten", groups + "ledger.go", "g.restored = r.Claimants", skip},
}
