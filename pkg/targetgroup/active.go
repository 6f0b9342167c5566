package targetgroup

import (
	"iter"
	"maps"
	"slices"
	"time"
)

// Nearly all of a large group is at rest, so each step of advance looks only at the active entries.
// Whatever changes another entry must stir it.

// atRest reports whether no step has anything to do for the entry until a claim, a read or a save
// changes it.
func (e *entry) atRest() bool {
	if e.inFlight || !e.verifyAt.IsZero() || e.phase >= unclaimed || e.told != (told{}) {
		return false
	}
	empty := e.want == nil && e.owner == "" && !e.present()
	settled := e.held() && !e.want.Waiting && e.present() && e.ours() == e.writable && !e.inherited() && e.claimant == e.wantedBy
	return (empty || settled) && e.saved == e.record()
}

func (g *group) stir(e *entry) {
	if !e.active && !e.atRest() {
		e.active, g.active = true, append(g.active, e)
	}
}

// stirAll follows a change to any number of entries, and forgets the addresses of no interest.
func (g *group) stirAll() {
	now := time.Now()
	for addr, e := range g.entries {
		if g.stir(e); !e.active && e.want == nil && e.forgettable(now) {
			delete(g.entries, addr)
		}
	}
}

func (g *group) rest() {
	g.active = slices.DeleteFunc(g.active, func(e *entry) bool {
		e.active = !e.atRest()
		return !e.active
	})
}

// pollable are the entries that may be polled: any, while a removal waits for one to be healthy.
func (g *group) pollable() iter.Seq[*entry] {
	if g.needsHealthy {
		return maps.Values(g.entries)
	}
	return slices.Values(g.active)
}

func (g *group) anyEntry(is func(*entry) bool) bool {
	for _, e := range g.entries {
		if is(e) {
			return true
		}
	}
	return false
}
