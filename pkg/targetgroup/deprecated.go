package targetgroup

import (
	"cmp"
	"slices"
	"sync"
)

// Fate is the former name of [Decision].
//
// Deprecated: Use [Decision].
type Fate = Decision

// Release is [Manager.ReserveRemovals] for one group.
//
// Deprecated: Use [Manager.ReserveRemovals], with all of an owner's groups in one call.
func (m *Manager) Release(arn string) bool { return m.ReserveRemovals(arn) }

// Watch is [Directory.Subscribe] for a watcher that is a tenant of its own.
//
// Deprecated: Use [Directory.Subscribe].
func (d *Directory) Watch(watcher string, refs []string, urgent bool) {
	d.Subscribe(Subscription{Watcher: watcher, Tenant: watcher, Refs: refs, Urgent: urgent})
}

func (d *Declaration) forwardClaimant() { d.Requester = cmp.Or(d.Requester, d.Claimant) }

func (e Event) withDeprecated() Event {
	e.Claimant = e.Requester
	return e
}

// withDeprecated lets a Ledger store either name of a field, and fromDeprecated takes either back.
func (r Record) withDeprecated() Record {
	r.Claimants, r.Targets = r.Requesters, slices.Clone(r.Targets)
	for i, t := range r.Targets {
		r.Targets[i].Doubted = t.OnProbation
	}
	return r
}

func (r Record) fromDeprecated() Record {
	r.Requesters, r.Targets = slices.Concat(r.Requesters, r.Claimants), slices.Clone(r.Targets)
	for i, t := range r.Targets {
		r.Targets[i].OnProbation, r.Targets[i].Doubted = t.OnProbation || t.Doubted, false
	}
	return r
}

// forwardFate serves Options.Fate. Its callers never call Recheck, and rely on Fate and Notify
// being called one at a time.
func (m *Manager) forwardFate() {
	fate, notify := m.opts.Fate, m.opts.Notify
	if fate == nil || m.opts.Decide != nil {
		return
	}
	var serial sync.Mutex
	m.recheckInterval = askAgain
	m.opts.Notify = func(e Event) {
		serial.Lock()
		defer serial.Unlock()
		notify(e)
	}
	m.opts.Decide = func(targets []Unclaimed) (decisions []Decision) {
		serial.Lock()
		defer serial.Unlock()
		for _, u := range targets {
			u.Claimants = u.Requesters
			decisions = append(decisions, fate(u))
		}
		return decisions
	}
}
