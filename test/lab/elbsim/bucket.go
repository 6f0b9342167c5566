package elbsim

import "time"

const (
	describeBucket = iota
	registrationBucket
	mutationBucket
	overallBucket
	bucketCount
)

// bucket counts spent tokens, so that it starts full and its Rate can change.
type bucket struct {
	spent float64
	at    time.Time
}

func (b *bucket) hasToken(r Rate, now time.Time) bool {
	if r == (Rate{}) {
		b.spent = 0
		return true
	}
	b.spent = max(0, min(b.spent, float64(r.Burst))-now.Sub(b.at).Seconds()*r.PerSecond)
	b.at = now
	const rounding = 1e-9
	return b.spent+1 <= float64(r.Burst)+rounding
}

// takeToken charges an ELBv2 call to its own bucket and the overall one, or to neither.
func (s *Sim) takeToken(call Call, now time.Time) bool {
	if call.Service != ServiceELB {
		return true
	}
	own, rate := &s.buckets[mutationBucket], s.cfg.Mutation
	switch {
	case !call.IsWrite():
		own, rate = &s.buckets[describeBucket], s.cfg.Describe
	case call.Action == "RegisterTargets" || call.Action == "DeregisterTargets":
		own, rate = &s.buckets[registrationBucket], s.cfg.Registration
	}
	overall := &s.buckets[overallBucket]
	if !own.hasToken(rate, now) || !overall.hasToken(s.cfg.Overall, now) {
		return false
	}
	own.spent++
	overall.spent++
	return true
}
