package managed

import (
	"context"
	"slices"

	"github.com/podgate/podgate/internal/managed/inventory"
)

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
		err := l.change(l.reading, step{action: "delete rule", subject: r.ARN}, func(ctx context.Context) error { return l.aws.DeleteRule(ctx, l.Listener, r) })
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
