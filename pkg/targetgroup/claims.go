package targetgroup

import (
	"slices"
	"time"
)

type claim struct {
	Claim
	// frozen is set for a claimant that has not said what it wants here, or cannot.
	frozen bool
	// restored is set if the ledger had the claimant, and unconfirmed while only a provisional
	// declaration has given the group up.
	restored, unconfirmed bool
}

func (c *claim) isUnconfirmed() bool { return c != nil && c.unconfirmed }

func (g *group) setClaim(claimant string, c *claim) {
	old := g.claims[claimant]
	g.claims[claimant] = c
	delete(g.withdrawn, claimant)
	if old == nil {
		i, _ := slices.BinarySearch(g.claimants, claimant)
		g.claimants = slices.Insert(g.claimants, i, claimant)
		g.m.link(claimant, g)
		if !c.Observe {
			g.markStale(time.Now())
		}
	} else {
		c.restored = c.restored || old.restored
	}
	for _, t := range g.tasks() {
		if t.failures > 0 && (old == nil || old.frozen || !slices.Equal(old.Targets, c.Targets)) {
			t.hurry()
		}
	}
	if old == nil || old.Observe != c.Observe || !g.amend(claimant, old, c) {
		g.mergeClaims()
	}
}

// amend is mergeClaims for the usual case, at the cost of what changed: each address is claimed once,
// before and after. Otherwise it returns false, and the claims must be merged anew.
func (g *group) amend(claimant string, old, c *claim) bool {
	if g.contested {
		return false
	}
	dropped, added := trimCommon(old.Targets, c.Targets)
	for i := range dropped {
		e := g.entries[dropped[i].Address]
		e.want, e.writable = nil, false
		g.wanted--
		g.stir(e)
	}
	for i := range added {
		e := g.entry(added[i].Address)
		if e.want != nil {
			return false
		}
		e.claim(&added[i], claimant, c)
		g.wanted++
		g.stir(e)
	}
	return true
}

// trimCommon takes away what two lists begin and end with alike.
func trimCommon(a, b []Target) (restOfA, restOfB []Target) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

// claim copies the target, or each entry could keep another declaration's whole list in memory.
func (e *entry) claim(t *Target, claimant string, c *claim) {
	e.target = *t
	e.want, e.writable, e.wantedBy = &e.target, !c.Observe, claimant
}

func (g *group) dropClaim(d *Declaration) {
	claimant := d.Claimant
	old := g.claims[claimant]
	switch {
	case old == nil:
		return
	case d.Partial || d.Provisional && old.restored:
		g.claims[claimant] = &claim{Claim: Claim{Observe: old.Observe}, frozen: true, restored: old.restored, unconfirmed: !d.Partial}
	default:
		delete(g.claims, claimant)
		g.claimants = slices.DeleteFunc(g.claimants, func(c string) bool { return c == claimant })
		g.withdrawn[claimant] = true
		g.markStale(time.Now())
	}
	g.mergeClaims()
}

// mergeClaims points each entry at the target that is wanted at its address, if any.
func (g *group) mergeClaims() {
	for _, e := range g.entries {
		e.want, e.writable = nil, false
	}
	g.wanted, g.contested = 0, false
	for _, claimant := range g.claimants {
		c := g.claims[claimant]
		for i := range c.Targets {
			t := &c.Targets[i]
			e := g.entry(t.Address)
			if e.want == nil {
				g.wanted++
			} else {
				g.contested = true
			}
			switch {
			case e.want == nil || t.Owner != e.want.Owner && t.Since.After(e.want.Since):
				e.claim(t, claimant, c)
			case t.Owner == e.want.Owner:
				if e.writable = e.writable || !c.Observe; t.Waiting {
					e.target = *t
				}
			}
		}
	}
	g.stirAll()
}

// mayWrite reports whether any claimant has this Manager register targets here.
func (g *group) mayWrite() bool {
	return g.anyClaim(func(c *claim) bool { return !c.Observe })
}

// exclusive reports whether strangers may be removed, which needs every claimant to have spoken.
func (g *group) exclusive() bool {
	return g.anyClaim(func(c *claim) bool { return c.Exclusive && !c.Observe }) &&
		!g.anyClaim(func(c *claim) bool { return c.frozen })
}

func (g *group) anyClaim(is func(*claim) bool) bool {
	for _, c := range g.claims {
		if is(c) {
			return true
		}
	}
	return false
}
