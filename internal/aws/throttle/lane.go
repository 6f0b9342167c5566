package throttle

import (
	"math"
	"time"
)

// maxGap is the slowest that throttling makes a lane.
const maxGap = time.Second

// lane is a token bucket and the calls that wait for it.
type lane struct {
	rate, burst float64
	tokens      float64
	filledAt    time.Time
	grantedAt   time.Time
	// gap spaces out all calls but deregistrations after AWS has throttled one.
	gap       time.Duration
	notBefore time.Time
	queue     queue
}

func newLane(rate, burst float64) lane {
	burst = max(burst, 2)
	return lane{rate: rate, burst: burst, tokens: burst, filledAt: time.Now()}
}

// reserve is the share of the bucket that a class leaves for more urgent ones.
func (c Class) reserve() float64 {
	switch c {
	case Register, Backfill, Backlog, Drift:
		return 0.5
	case Poll, BulkPoll:
		return 0.25 // For writes, which count against reads too.
	default:
		return 0
	}
}

func (l *lane) charge(now time.Time, calls int) {
	l.tokens = min(l.burst, l.tokens+l.rate*now.Sub(l.filledAt).Seconds())
	l.tokens, l.filledAt = max(l.tokens-float64(calls), 0), now
}

// grant lets waiters through. It returns how many, and how long the next must wait, if any does.
func (l *lane) grant(now time.Time) (granted int, wait time.Duration) {
	l.charge(now, 0)
	for {
		class, found := l.queue.mostUrgent()
		if !found {
			return granted, 0
		}
		short := 1 + class.reserve()*l.burst - l.tokens
		wait = time.Duration(math.Ceil(short / l.rate * float64(time.Second)))
		if class == Register {
			// The reserve refills at half the rate, or one tenant's removals would stop all others' deploys for seconds.
			wait = min(wait, l.grantedAt.Add(2*l.step()).Sub(now))
		}
		if class != Deregister {
			wait = max(wait, l.notBefore.Sub(now))
		}
		if wait > 0 {
			return granted, wait
		}
		l.tokens--
		l.grantedAt, l.notBefore = now, now.Add(l.gap)
		close(l.queue.pop(class).granted)
		granted++
	}
}

func (l *lane) step() time.Duration { return time.Duration(float64(time.Second) / l.rate) }

func (l *lane) slowDown(now time.Time) {
	l.gap = min(max(l.gap*3/2, l.step()), maxGap)
	l.notBefore = now.Add(l.gap)
}

func (l *lane) speedUp() {
	if l.gap = l.gap * 9 / 10; l.gap < l.step()/2 {
		l.gap = 0
	}
}
