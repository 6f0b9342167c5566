package managed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/internal/managed/route"
)

// listener is the work of a pass on one listener.
type listener struct {
	*pass
	*inventory.Listener
	balancer *inventory.Balancer
	reading  *reading
	// class is nil for a listener that no valid class may use. Rules are only removed from it.
	class *class
	// rules are ours: for each match, the one that is in effect.
	rules map[route.Match]*inventory.Rule
	won   []claim
}

func (p *pass) newListener(b *inventory.Balancer, of *inventory.Listener) *listener {
	l := &listener{pass: p, Listener: of, balancer: b, reading: p.balancers[b.ARN], rules: map[route.Match]*inventory.Rule{}}
	if !of.OwnedByLBC {
		l.class = p.classOf(of.ARN)
	}
	holders := map[route.Match]*ingress{}
	for _, r := range p.ownRules(of) {
		if r.HasMatch && l.rules[r.Match] == nil {
			l.rules[r.Match] = r
			if holder := p.byTag[r.Owner.Ingress]; holder != nil && !l.isRevoked(r, holder) {
				holders[r.Match] = holder
			}
		}
	}
	if l.class != nil {
		l.won = settle(slices.DeleteFunc(slices.Clone(p.ingresses), func(ing *ingress) bool { return ing.class != l.class }), holders)
	}
	return l
}

// isRevoked reports whether the administrator has taken a rule's host from its namespace. Nothing
// that the holder does to its Ingress keeps such a rule.
func (l *listener) isRevoked(r *inventory.Rule, holder *ingress) bool {
	return l.class != nil && l.class.Name == r.Owner.Class && !l.class.Hosts.Allows(holder.Namespace, r.Match.Host)
}

// ownRules returns the rules that podgate may touch, by priority: those with its tags that are in
// the class's range, or still in the range that they were made for.
func (p *pass) ownRules(l *inventory.Listener) (own []*inventory.Rule) {
	c := p.classOf(l.ARN)
	for _, r := range l.Rules {
		namespace, _, _ := strings.Cut(r.Owner.Ingress, "/")
		inRange := r.Owner.Priorities.Contains(r.Priority) || c != nil && c.Priorities.Contains(r.Priority)
		if r.Owner.Ingress != "" && inRange && p.opts.serves(r.Owner.Class, namespace) {
			own = append(own, r)
		}
	}
	slices.SortFunc(own, func(a, b *inventory.Rule) int { return cmp.Compare(a.Priority, b.Priority) })
	return own
}

// converge removes rules before it makes any, to make room. The exception is a rule whose group a
// new rule needs: a group that is in no rule for a moment has to earn its health again.
func (l *listener) converge() {
	missing := slices.DeleteFunc(slices.Clone(l.won), func(c claim) bool { return l.rules[c.match] != nil })
	handsOver := func(r *inventory.Rule) bool {
		g := l.aws.GroupByARN(r.Action.Serving)
		return g != nil && slices.ContainsFunc(missing, func(c claim) bool { return c.groupName(l.opts.Cluster, l.balancer.ARN) == g.Name })
	}
	rules := l.ownRules(l.Listener)
	l.collectRules(slices.DeleteFunc(slices.Clone(rules), handsOver))
	if l.class != nil {
		l.serve(missing)
	}
	l.collectRules(slices.DeleteFunc(rules, func(r *inventory.Rule) bool { return !handsOver(r) || !slices.Contains(l.Rules, r) }))
	l.noteUse()
}

func (l *listener) serve(missing []claim) {
	priorities := l.arrange(missing)
	for _, c := range l.won {
		if r := l.rules[c.match]; r != nil {
			l.update(c, r)
		} else if priority, placed := priorities[c.match]; placed {
			l.create(c, priority)
		}
	}
}

func (l *listener) step(action string, match route.Match) step {
	return step{action: action + " on " + l.ARN, subject: match.String()}
}

// fail tells an Ingress that a step for one of its claims was not made. A nil error is no failure.
func (l *listener) fail(c claim, err error, what string) {
	if err != nil {
		p := awsProblem(err, what)
		p.backend, p.group = c.backend, c.groupName(l.opts.Cluster, l.balancer.ARN)
		c.by.add(p)
	}
}

func (l *listener) owner(c claim) inventory.Owner {
	return inventory.Owner{Class: l.class.Name, Ingress: c.by.tag, Priorities: l.class.Priorities}
}

// create makes a rule. One whose backend is missing answers 503, unless its namespace serves those
// requests already: a Service is often applied just after its Ingress.
func (l *listener) create(c claim, priority int32) {
	r := &inventory.Rule{Priority: priority, Match: c.match, Owner: l.owner(c)}
	from := l.servingNow(c.match)
	if c.spec != nil {
		g := l.ensureGroup(c)
		if g == nil {
			return
		}
		// One action may not be allowed to mix gRPC with other groups.
		if r.Action.Serving = g.ARN; from != nil && from.GRPC == g.GRPC {
			r.Action = l.towards(c, g, from.ARN)
		}
	} else if from != nil && from.Service.Namespace == c.by.Namespace {
		r.Action.Serving = from.ARN
	}
	err := l.change(l.reading, l.step("create rule", c.match), func(ctx context.Context) error { return l.aws.CreateRule(ctx, l.Listener, r) })
	if l.fail(c, err, fmt.Sprintf("cannot create the rule for %s", c.match)); err == nil {
		l.rules[c.match] = r
	}
}

func (l *listener) update(c claim, r *inventory.Rule) {
	action, arrived := inventory.Action{Serving: r.Action.Serving}, true
	if g := l.ensureGroup(c); g != nil {
		action = l.towards(c, g, r.Action.Serving)
		arrived = action.Serving == g.ARN
	} else if c.spec != nil {
		return
	} else if r.Owner.Ingress != c.by.tag {
		action = inventory.Action{} // A missing backend keeps the Ingress's own last one, but not another's.
	}
	if action != r.Action || r.Altered {
		err := l.change(l.reading, l.step("change rule", c.match), func(ctx context.Context) error { return l.aws.SetAction(ctx, r, action) })
		if l.fail(c, err, fmt.Sprintf("cannot change the rule for %s", c.match)); err != nil {
			return
		}
	}
	// The last holder keeps the tag, and so its targets, for as long as they get the traffic.
	if owner := l.owner(c); arrived && r.Owner != owner && owner.Priorities.Contains(r.Priority) {
		err := l.change(l.reading, l.step("tag rule", c.match), func(ctx context.Context) error { return l.aws.SetOwner(ctx, r, owner) })
		l.fail(c, err, fmt.Sprintf("cannot tag the rule for %s", c.match))
	}
}
