package targetgroup

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// longestBackoff is the longest wait before a retry that nobody waits for.
	longestBackoff = 5 * time.Minute
	// longestOutage is how long a passing fault may last before it is treated as a refusal.
	longestOutage = 10 * time.Minute
	// A call that has failed this often in a row, while others succeed, is not in an outage.
	failuresAlone = 5
	// failuresToTell is when a passing fault has lasted long enough to report.
	failuresToTell = 3
)

// backoff is the retry state of one kind of call.
type backoff struct {
	failures               int
	since, failedAt, until time.Time
	err                    error
	// hopeless is set once a retry is unlikely to succeed. It then gives way to all other calls.
	hopeless bool
}

// waits returns the first wait after an error, and the longest while somebody waits for the call.
func waits(err error) (first, longest time.Duration) {
	if IsRefusal(err) {
		return 500 * time.Millisecond, 10 * time.Second
	}
	return 100 * time.Millisecond, 2 * time.Second
}

// fail doubles the wait.
func (b *backoff) fail(now time.Time, err error) {
	if b.failures == 0 || now.Sub(b.until) > longestBackoff {
		b.since = now
	}
	first, longest := waits(err)
	wait := min(first<<min(b.failures, 10), longest)
	b.failures++
	b.failedAt, b.until, b.err = now, now.Add(wait-rand.N(wait/4)), err
	// A new group can be briefly not found, and throttling says nothing of the call itself.
	refused := IsRefusal(err) && (!IsNotFound(err) || now.Sub(b.since) >= readLag)
	b.hopeless = !IsThrottled(err) && (b.hopeless || refused || now.Sub(b.since) >= longestOutage)
}

// relax lengthens a wait that delays nobody, to half of the time that the call has been failing.
func (b *backoff) relax() {
	b.until = later(b.until, b.failedAt.Add(min(b.failedAt.Sub(b.since)/2, longestBackoff)))
}

// hurry cuts the wait back to the longest that it may be while somebody waits.
func (b *backoff) hurry() {
	if b.failures > 0 {
		_, longest := waits(b.err)
		b.until = earlier(b.until, b.failedAt.Add(longest))
	}
}

// persistent returns the error once it is worth telling.
func (b *backoff) persistent() error {
	if b.failures >= failuresToTell || b.failures > 0 && IsRefusal(b.err) {
		return b.err
	}
	return nil
}

func (g *group) tasks() [4]*task { return [...]*task{&g.remover, &g.adder, &g.reader, &g.saver} }

// failed backs a task off. Awaited says whether somebody waits for it to succeed.
func (g *group) failed(t *task, now time.Time, err error, awaited bool) {
	if t.failures+1 >= failuresAlone && t.account.succeededAt.After(t.failedAt) {
		t.hopeless = true
	}
	t.fail(now, err)
	g.m.noteFailure(t.account, g.tenant, now, err)
	if t.hopeless {
		g.tenant.postpone(&t.backoff, awaited)
	} else if t == &g.reader && t.priority == PriorityDrift {
		t.relax()
	}
}

// succeeded ends a task's back-off. Whatever mended a hopeless call, such as a change to the IAM
// policy, may have mended the others with that error too, so they are tried again soon.
func (g *group) succeeded(t *task, now time.Time) {
	mended := t.backoff
	t.backoff, *t.account = backoff{}, outcomes{succeededAt: now}
	if !mended.hopeless {
		return
	}
	g.tenant.retries = retrySchedule{}
	for _, other := range g.m.groups {
		for _, o := range other.tasks() {
			if o.hopeless && o.account == t.account && Code(o.err) == Code(mended.err) {
				o.hurry()
				o.hopeless, o.since = IsRefusal(o.err), now
				other.timer.Reset(0)
			}
		}
	}
}

// hasWaiter reports whether the caller waits for the health of any target.
func (g *group) hasWaiter() bool {
	return slices.ContainsFunc(g.active, func(e *entry) bool { return e.want != nil && e.want.Waiting })
}
