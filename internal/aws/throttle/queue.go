package throttle

import (
	"slices"
	"time"
)

const (
	// agingShare gives one grant in this many to a less urgent class, so that none starves.
	agingShare = 8
	// Deregistrations give way only when a tenant has more than this many waiting. One in this many
	// of its turns then goes to another tenant's registration. While AWS refuses them, it keeps only
	// one in this many.
	backlogShare = 4
)

type waiter struct {
	class   Class
	tenant  string
	since   time.Time
	granted chan struct{}
	// refused is set if AWS refused the last of the tenant's deregistrations that ended while this one waited.
	refused bool
}

// queue has, for each class, the tenants in the order of their turns, each with its waiters.
type queue struct {
	turns              [classes][][]*waiter
	jumped, backlogged int
}

func (q *queue) turnOf(w *waiter) int {
	return slices.IndexFunc(q.turns[w.class], func(t []*waiter) bool { return t[0].tenant == w.tenant })
}

func (q *queue) push(w *waiter) {
	if i := q.turnOf(w); i >= 0 {
		q.turns[w.class][i] = append(q.turns[w.class][i], w)
		return
	}
	q.turns[w.class] = append(q.turns[w.class], []*waiter{w})
}

func (q *queue) remove(w *waiter) {
	i := q.turnOf(w)
	if i < 0 {
		return
	}
	turns := q.turns[w.class]
	if turns[i] = slices.DeleteFunc(turns[i], func(o *waiter) bool { return o == w }); len(turns[i]) == 0 {
		q.turns[w.class] = slices.Delete(turns, i, i+1)
	}
}

// noteDeregistration records how AWS answered one of a tenant's deregistrations.
func (q *queue) noteDeregistration(tenant string, refused bool) {
	if i := q.turnOf(&waiter{class: Deregister, tenant: tenant}); i >= 0 {
		for _, w := range q.turns[Deregister][i] {
			w.refused = refused
		}
	}
}

func (q *queue) mostUrgent() (Class, bool) {
	for c := range classes {
		if len(q.turns[c]) > 0 {
			return c, true
		}
	}
	return 0, false
}

// pop takes the next waiter, given the most urgent class that has one.
func (q *queue) pop(class Class) *waiter {
	if passed, found := q.longestPassedOver(class); found && class != Deregister {
		if q.jumped++; q.jumped == agingShare {
			class, q.jumped = passed, 0
		}
	}
	next := 0
	if turn := q.turns[class][0]; class == Deregister && len(turn) > backlogShare {
		other := slices.IndexFunc(q.turns[Register], func(t []*waiter) bool { return t[0].tenant != turn[0].tenant })
		if other >= 0 {
			// The rare turn is the registration's, unless the deregistrations are being refused.
			if q.backlogged = (q.backlogged + 1) % backlogShare; (q.backlogged == 0) != turn[0].refused {
				class, next = Register, other
			}
		}
	}
	turn := q.turns[class][next]
	q.turns[class] = slices.Delete(q.turns[class], next, next+1)
	if len(turn) > 1 {
		q.turns[class] = append(q.turns[class], turn[1:])
	}
	return turn[0]
}

func (q *queue) longestPassedOver(by Class) (class Class, found bool) {
	for c := by + 1; c < classes; c++ {
		if len(q.turns[c]) > 0 && (!found || q.turns[c][0][0].since.Before(q.turns[class][0][0].since)) {
			class, found = c, true
		}
	}
	return class, found
}
