package managed

import (
	"maps"
	"slices"
	"time"

	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed/inventory"
)

// emptyWithin is how long a group that nothing uses waits for its targets to be deregistered.
const emptyWithin = 10 * time.Second

// trace is what is remembered of one of our rules or groups.
type trace struct {
	// tended is set once this process has seen the Ingress that it is for.
	tended bool
	// suspected is the time of the first read that showed it belonging to nothing.
	suspected time.Time

	// users are the Ingresses whose rules have used a group, and since when each has not.
	users map[topology.Key]time.Time
	// unusedSince is when the last of them let go.
	unusedSince time.Time
}

// mayCollect is asked of what nothing wants. If its Ingress was never seen, it waits for the sweep:
// a second read, a drift interval after the first.
func (p *pass) mayCollect(t *trace, r *reading) bool {
	if t.suspected.IsZero() {
		t.suspected = r.at
	}
	return t.tended || r.at.Sub(t.suspected) >= p.opts.DriftInterval
}

// collectRules deletes those of the rules that nothing needs. It goes from the most general up, so
// that no request falls from a rule that has gone to one that is about to.
func (l *listener) collectRules(rules []*inventory.Rule) {
	for _, r := range slices.Backward(rules) {
		t, holder := l.traces.at(r.ARN), l.byTag[r.Owner.Ingress]
		inEffect := l.rules[r.Match] == r
		claimed := inEffect && slices.ContainsFunc(l.won, func(c claim) bool { return c.match == r.Match })
		t.tended = t.tended || claimed || holder != nil
		if claimed || holder != nil && l.stillNeeds(holder, r, inEffect) || !l.mayCollect(t, l.reading) {
			continue
		}
		err := l.change(l.reading, step{"delete rule", r.ARN}, func() error { return l.aws.DeleteRule(l.ctx, l.Listener, r) })
		switch {
		case err == nil:
			if l.roomWasMade(); inEffect {
				delete(l.rules, r.Match)
			}
		case holder != nil:
			holder.notify(err, "cannot delete rule "+r.ARN)
		}
	}
}

func (l *listener) stillNeeds(holder *ingress, r *inventory.Rule, inEffect bool) bool {
	// A rule leaves a listener only once all those that its class now names can be used.
	stranded := l.class == nil && holder.class != nil && !l.canUseListeners(holder.class)
	return !l.isRevoked(r, holder) && (holder.frozen || stranded || inEffect && l.awaitsSuccessor(r, holder))
}

// collectGroups deletes the groups that nothing wants or uses, once their targets are out.
func (p *pass) collectGroups() {
	inRules, users := p.groupsInRules(), p.usersByGroup()
	for _, name := range slices.Sorted(maps.Keys(p.aws.Groups)) {
		g := p.aws.Groups[name]
		if !g.Verified {
			p.traces.at(g.ARN).tended = p.wanted[name].Spec != nil || p.traces.at(g.ARN).tended
		}
		if p.verify(g) != nil || !p.ownsGroup(g) {
			continue
		}
		t, wanted := p.traces.at(g.ARN), p.wanted[name].Spec != nil
		t.tended = t.tended || wanted || len(users[g]) > 0 || len(p.opts.Store.IngressesOf(g.Service)) > 0
		unread := g.Balancer != "" && p.aws.Balancers[g.Balancer] == nil
		if lingers := p.linger(g, t, users[g]); lingers || wanted || inRules[g.ARN] || unread {
			t.suspected, t.unusedSince = time.Time{}, time.Time{}
		} else if p.mayCollect(t, &p.groupList) {
			p.deleteGroup(g, t)
		}
	}
}

func (p *pass) deleteGroup(g *inventory.Group, t *trace) {
	if t.unusedSince.IsZero() {
		t.unusedSince = time.Now()
	}
	err := errLater
	if p.isAfter(t.unusedSince.Add(emptyWithin)) || p.isEmpty(g) {
		err = p.change(&p.groupList, step{"delete group", g.Name}, func() error { return p.aws.DeleteGroup(p.ctx, g) })
	}
	if err == nil {
		p.roomWasMade()
		return
	}
	// After a restart only the Service ties the group to the Ingress that is leaving.
	keys := slices.Collect(maps.Keys(t.users))
	for _, ing := range p.opts.Store.IngressesOf(g.Service) {
		keys = append(keys, ing.Key())
	}
	for _, key := range keys {
		if ing := p.byTag[ingressTag(key)]; ing != nil && ing.Finalized {
			ing.hasGarbage = true
			ing.notify(err, "cannot delete target group "+g.Name)
		}
	}
}

func (p *pass) isEmpty(g *inventory.Group) bool {
	h := p.health(g.ARN)
	return h.err == nil && h.Registered == 0
}
