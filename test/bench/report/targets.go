package report

import "fmt"

// target is an upper bound on one of podgate's figures.
type target struct {
	limit float64
	// of makes limit a multiple of that contestant's figure.
	of Contestant
	// under excludes the limit itself.
	under bool
}

type entrant struct {
	scenario Scenario
	who      Contestant
}

var zero = target{}

var growthTargets = map[Figure]target{
	PodTimeGrowth: {limit: 1.5}, PodMemoryGrowth: {limit: 1.5}, RestartWrites: zero, RestartLive: {limit: 5},
}

var targets = map[entrant]map[Figure]target{
	{Rollout, Podgate}: {
		Failed: zero, GateLag: {limit: 1}, Duration: {limit: 1.03, of: PeerTuned}, AWSCalls: {limit: 0.6, of: PeerTuned},
		KubeReads: zero, KubeWrites: {limit: 1, of: PeerTuned},
	},
	{FirstDeploy, Podgate}: {FirstUngated: zero, Failed: zero},
	{Fleet, Podgate}: {
		Failed: zero, DeregisterLag: {limit: 3}, GateLag: {limit: 3}, Duration: {limit: 1.15, of: PeerTuned},
		AWSCalls: {limit: 1, of: PeerTuned}, Throttled: {limit: 1, under: true}, CPU: {limit: 0.5, of: PeerDefault},
	},
	{Memory, Podgate}:        {PeakMemory: {limit: 0.3, of: PeerDefault}},
	{Idle, Podgate}:          {BeyondDrift: zero, KubeReads: zero, KubeWrites: zero},
	{Admission, Podgate}:     {HandlerTime: {limit: 2}},
	{RolloutWide, Podgate}:   {Failed: zero, GateLag: {limit: 2}},
	{FleetWide, Podgate}:     {Failed: zero},
	{Growth, Podgate}:        growthTargets,
	{GrowthGroup, Podgate}:   growthTargets,
	{Rollout, Companion}:     {Failed: zero, GateLag: {limit: 1}, AWSWrites: zero},
	{FirstDeploy, Companion}: {FirstUngated: zero, Failed: zero, AWSWrites: zero},
	{Fleet, Companion}:       {Failed: zero, AWSWrites: zero},
}

// guards are targets wherever they are not 0. A pod with no gate, or a gate that did not wait, would
// flatter the other figures.
var guards = map[Figure]bool{Ungated: true, OpenedEarly: true}

type verdict string

const (
	met      verdict = "met"
	missed   verdict = "MISSED"
	unjudged verdict = "not measured"
)

// judge needs the peer's result at the same scale for a target that is relative to it.
func (t target) judge(all Results, r Result, figure Figure) verdict {
	value, measured := r.value(figure)
	limit := t.limit
	if t.of != "" {
		peer := all.find(r.Scenario, t.of)
		base, known := peer.value(figure)
		limit, measured = limit*base, measured && known && peer.Scale == r.Scale
	}
	switch {
	case !measured:
		return unjudged
	case value < limit || value == limit && !t.under:
		return met
	}
	return missed
}

func (t target) describe(l label) string {
	switch {
	case t == zero:
		return "0"
	case t.of != "":
		return fmt.Sprintf("at most %g x %s", t.limit, titles[t.of])
	case t.under:
		return "under " + l.format(t.limit)
	}
	return "at most " + l.format(t.limit)
}
