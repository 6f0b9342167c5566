package main

import (
	"context"

	"github.com/podgate/podgate/test/bench/report"
	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
)

// machineLoad is how much load two cores carry without disturbing the figures.
const machineLoad = 6

// contestant is what runs in the cluster. When both controllers do, podgate is the one measured.
type contestant struct {
	name          report.Contestant
	podgate, peer bool
	// flags are the measured controller's.
	flags []string
	edits []lab.PodEdit
}

var contestants = []contestant{
	{name: report.Podgate, podgate: true},
	{name: report.PeerDefault, peer: true},
	{
		name: report.PeerTuned, peer: true, edits: []lab.PodEdit{lab.WithSleep(30)},
		flags: []string{"--targetgroupbinding-requeue-duration=1s", "--targetgroupbinding-max-concurrent-reconciles=10"},
	},
	{name: report.Companion, podgate: true, peer: true, flags: []string{"--companion"}},
}

type scenario struct {
	name        report.Scenario
	contestants []report.Contestant
	aws         func() elbsim.Config
	// load is its share of machineLoad.
	load    int64
	measure func(context.Context, *arena) (report.Figures, error)
}

var (
	everyone    = contestantNames()
	alone       = []report.Contestant{report.Podgate}
	withDefault = []report.Contestant{report.Podgate, report.PeerDefault}

	rollout     = rolling{apps: 1, replicas: 12}
	firstDeploy = rolling{apps: 1, replicas: 12, podsFirst: true}
	fleet       = rolling{apps: 100, replicas: 4}
)

var scenarios = []scenario{
	{report.Rollout, everyone, elbsim.Reference, 1, rollout.measure},
	{report.RolloutWide, alone, elbsim.Wide, 1, rollout.measure},
	{report.FirstDeploy, append(withDefault, report.Companion), elbsim.Reference, 1, firstDeploy.measure},
	{report.Idle, withDefault, elbsim.Reference, 1, idle},
	{report.MemoryEmpty, withDefault, elbsim.Reference, 1, beside(0).measure},
	{report.Memory, withDefault, elbsim.Reference, 3, beside(10_000).measure},
	{report.Fleet, everyone, elbsim.Reference, 3, fleet.measure},
	{report.FleetWide, alone, elbsim.Wide, 3, fleet.measure},
	{report.GrowthGroup, alone, elbsim.Reference, 2, growth{shape{1, 100}, shape{1, 1000}}.measure},
	{report.Growth, alone, elbsim.Reference, 4, growth{shape{100, 10}, shape{1000, 10}}.measure},
	{report.Admission, alone, elbsim.Reference, machineLoad, admission},
}

func scenarioNames() (names []report.Scenario) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func contestantNames() (names []report.Contestant) {
	for _, who := range contestants {
		names = append(names, who.name)
	}
	return names
}
