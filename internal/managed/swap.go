package managed

import (
	"fmt"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/managed/group"
	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/internal/managed/route"
)

const (
	fastPoll, slowPoll = time.Second, 10 * time.Second
	// patience is how long a swap is polled fast, and how long it waits for the last pods of a
	// group whose first is healthy.
	patience = time.Minute
)

// poll is the health of a group that something waits for.
type poll struct {
	inventory.Health
	err                     error
	since, at, healthySince time.Time
}

// health reads a group's health, but not more often than is useful.
func (p *pass) health(arn string) *poll {
	h, now := p.polls.at(arn), time.Now()
	if h.since.IsZero() {
		h.since = now
	}
	interval := fastPoll
	if now.Sub(h.since) > patience {
		interval = slowPoll
	}
	if now.Sub(h.at) >= interval {
		h.Health, h.err = p.aws.ReadHealth(p.ctx, arn)
		if h.at = time.Now(); h.Healthy == 0 {
			h.healthySince = time.Time{}
		} else if h.healthySince.IsZero() {
			h.healthySince = h.at
		}
	}
	p.wakeAt(h.at.Add(interval))
	return h
}

// mayServe counts unhealthy targets too, since a load balancer with no better ones uses them.
func (h *poll) mayServe() bool { return h.err != nil || h.Healthy+h.Unhealthy > 0 }

// canTakeOver does not let the first healthy pod take the traffic of a whole backend. spec is nil
// for a backend that is missing.
func (h *poll) canTakeOver(spec *group.Spec) bool {
	return h.Healthy > 0 && (spec == nil || h.Healthy >= spec.Pods && h.Initial == 0 || time.Since(h.healthySince) >= patience)
}

// towards returns the next action of a rule whose traffic goes to the group from, and should go to g.
func (l *listener) towards(c claim, g *inventory.Group, from string) inventory.Action {
	if from == "" || from == g.ARN || !l.health(from).mayServe() {
		return inventory.Action{Serving: g.ARN}
	}
	h := l.health(g.ARN)
	if h.canTakeOver(c.spec) {
		return inventory.Action{Serving: g.ARN}
	}
	hasNoPods := c.spec.TargetType == api.TargetIP && c.spec.Pods == 0
	if h.err == nil && (hasNoPods || l.readOnly || h.Unhealthy > 0 || time.Since(h.since) > patience) {
		c.by.add(problem{notice: true, reason: api.ReasonSwapWaiting, message: fmt.Sprintf(
			"requests for %s keep their old backend until the targets of %s are healthy in target group %s", c.match, c.Backend, g.Name)})
	}
	return inventory.Action{Serving: from, Warming: g.ARN}
}

// servingNow returns the group that gets the requests of a match that has no rule yet, if that is
// one of ours. The new rule starts from there, or it would turn them away until its own is healthy.
func (l *listener) servingNow(match route.Match) *inventory.Group {
	var first *inventory.Rule
	for _, r := range l.rules {
		if r.Match.Covers(match) && route.Compare(match, r.Match) < 0 && (first == nil || r.Priority < first.Priority) {
			first = r
		}
	}
	if first == nil {
		return nil
	}
	return l.aws.GroupByARN(first.Action.Serving)
}

// awaitsSuccessor reports whether some requests of a rule that its Ingress has dropped are meant
// for another of its rules, which cannot take them yet.
func (l *listener) awaitsSuccessor(old *inventory.Rule, holder *ingress) bool {
	if old.Action.Serving == "" || holder.class == nil || !holder.class.Hosts.Allows(holder.Namespace, old.Match.Host) {
		return false
	}
	for _, c := range l.won {
		if c.by != holder || !c.match.Overlaps(old.Match) || l.isShielded(old, c) {
			continue
		}
		next := l.rules[c.match]
		ready := next != nil && next.Action.Serving != "" &&
			(next.Action.Serving == old.Action.Serving || l.health(next.Action.Serving).canTakeOver(c.spec))
		if !ready && l.health(old.Action.Serving).mayServe() {
			return true
		}
	}
	return false
}

// isShielded reports whether removing old sends no request to c's rule: because that rule already
// comes first, or because another that covers old comes before it.
func (l *listener) isShielded(old *inventory.Rule, c claim) bool {
	if l.rules[c.match] != nil && route.Compare(c.match, old.Match) < 0 {
		return true
	}
	for _, other := range l.won {
		if other.match.Covers(old.Match) && route.Compare(other.match, c.match) < 0 {
			return true
		}
	}
	return false
}
