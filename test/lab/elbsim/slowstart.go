package elbsim

import (
	"slices"
	"strconv"
	"time"
)

// weight is a healthy target's share of requests, from 0 to 1. It grows all through the group's slow start.
func (g *group) weight(t *target, now time.Time) float64 {
	seconds, _ := strconv.Atoi(g.attributes[attrSlowStart])
	if seconds == 0 || t.record.HealthyAt.IsZero() {
		return 1
	}
	return min(1, now.Sub(t.record.HealthyAt).Seconds()/float64(seconds))
}

// takesTurn has a target in slow start skip turns, for as long as another takes its full share.
func (g *group) takesTurn(t *target, reachable func(*target) bool, now time.Time) bool {
	weight := g.weight(t, now)
	isWarm := func(other *target) bool {
		return reachable(other) && other.health().State == Healthy.State && g.weight(other, now) == 1
	}
	if weight == 1 || !slices.ContainsFunc(g.targets, isWarm) {
		return true
	}
	t.credit += weight
	if t.credit < 1 {
		return false
	}
	t.credit--
	return true
}
