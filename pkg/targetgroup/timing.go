package targetgroup

import (
	"slices"
	"time"
)

// healthClock times one registration until it is healthy.
type healthClock struct {
	// The registration happened between absentAt and presentAt. They are equal when we made it.
	absentAt, presentAt time.Time
	// waitingAt is the last read that found it registered and not healthy.
	waitingAt, healthyAt time.Time
	scout                bool
}

func (c healthClock) running() bool {
	return !c.absentAt.IsZero() && !c.presentAt.IsZero() && c.healthyAt.IsZero()
}

// window is the span after a registration in which a target is likely to turn healthy.
type window struct{ opens, closes time.Duration }

func (c healthClock) nextPoll(last time.Time, interval time.Duration, w window) time.Time {
	last = later(last, c.presentAt)
	// A slower poller can start later and still be no more than its interval behind.
	first := c.absentAt.Add(w.opens + interval - fastPoll)
	age := last.Sub(c.presentAt)
	wait := max(interval, age/30, (age-w.closes)/4, first.Sub(last))
	return last.Add(min(wait, slowPoll))
}

// profile is what groups with a like time to healthy have in common.
type profile struct {
	interval time.Duration
	network  bool
}

// history is the recent times to healthy of one group, or of all groups with one profile.
type history struct {
	samples []time.Duration
	// early counts the reads in a row that came too late to see a target waiting.
	early int
}

const (
	historySize = 24
	// enoughSamples is how many of its own a group needs to stop borrowing from the others.
	enoughSamples = 8
	// shiftAfter is how many early reads in a row mean that the old times no longer hold.
	shiftAfter = 3
)

func (h *history) add(sample time.Duration, early bool) {
	if h.early++; !early {
		h.early = 0
	}
	if h.early >= shiftAfter {
		*h = history{}
		return
	}
	h.samples = append(h.samples[max(0, len(h.samples)-historySize+1):], sample)
}

func (g *group) sharedHistory() *history {
	key := profile{interval: g.info.Check.Interval, network: g.info.IsNetwork()}
	if g.m.polls.shared[key] == nil {
		g.m.polls.shared[key] = &history{}
	}
	return g.m.polls.shared[key]
}

// window spans the recent times, with a margin that is wider the fewer and the more scattered
// they are. With none, it spans what the health check's settings allow.
func (g *group) window() window {
	samples := g.history.samples
	if len(samples) < enoughSamples {
		samples = slices.Concat(samples, g.sharedHistory().samples)
	}
	if len(samples) == 0 {
		checks := 1 // A new target of an Application Load Balancer needs one pass.
		if g.info.IsNetwork() {
			checks = g.info.Check.HealthyAfter
		}
		return window{closes: g.info.Check.Interval*time.Duration(checks) + 2*slowPoll}
	}
	lo, hi, n := slices.Min(samples), slices.Max(samples), time.Duration(len(samples))
	return window{opens: lo - max((hi-lo)/4, lo/n), closes: hi + max((hi-lo)/2, hi/n)}
}

// timeHealth moves an entry's clock on, and learns from it if the reads were close enough together.
func (g *group) timeHealth(e *entry, at time.Time) {
	c := &e.clock
	if e.seen.State != Healthy {
		c.waitingAt = at
		return
	}
	if !e.healthy() || !c.healthyAt.IsZero() {
		return
	}
	const near = fastPoll * 3 / 2
	timed := c.running() && c.presentAt.Sub(c.absentAt) <= near
	c.healthyAt = at
	took, gap := at.Sub(c.absentAt), at.Sub(later(c.waitingAt, c.absentAt))
	// A read at the opening of the window that already finds the target healthy came too late.
	early := gap > near && took <= g.window().opens+near
	if timed && (gap <= near || early) {
		sample := took - min(gap, fastPoll)/2
		g.history.add(sample, early)
		g.sharedHistory().add(sample, early)
	}
}
