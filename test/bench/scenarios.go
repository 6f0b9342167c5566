package main

import (
	"context"
	"time"

	"github.com/podgate/podgate/test/bench/report"
	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/lbc"
)

// machineLoad is how much load two cores carry without disturbing the figures.
const machineLoad = 16

// contestant is what runs in the cluster. When both controllers do, podgate is the one measured.
type contestant struct {
	name          report.Contestant
	podgate, peer bool
	// flags are the measured controller's.
	flags []string
	edits []lab.PodEdit
}

// optIn is the label that turns the contestant on for a namespace.
func (who contestant) optIn() map[string]string {
	if who.podgate {
		return lab.OptedIn()
	}
	return map[string]string{lbc.InjectLabel: "enabled"}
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
	bothModes   = []report.Contestant{report.Podgate, report.Companion}
	withDefault = []report.Contestant{report.Podgate, report.PeerDefault}

	rollout     = rolling{apps: 1, replicas: 12}
	firstDeploy = rolling{apps: 1, replicas: 12, podsFirst: true}
	fleet       = rolling{apps: 100, replicas: 4}
)

// scenarios start in this order: the longest first, and last those that need the machine to themselves.
var scenarios = []scenario{
	{report.DefaultStrategy, bothModes, elbsim.Reference, 3, defaultStrategy.measure},
	{report.Fleet, everyone, elbsim.Reference, 3, fleet.measure},
	{report.Growth, alone, elbsim.Reference, 4, growth{shape{100, 10}, shape{1000, 10}}.measure},
	{report.FleetWide, alone, elbsim.Wide, 3, fleet.measure},
	{report.GrowthGroup, alone, elbsim.Reference, 2, growth{shape{1, 100}, shape{1, 1000}}.measure},
	{report.MassDrain, bothModes, elbsim.Reference, 3, massDrain.measure},
	{report.NoHookFleet, bothModes, elbsim.Reference, 2, rolls(40, 2).measure},
	{report.OwnHookFleet, bothModes, elbsim.Reference, 2, rolls(40, 2, lab.OwnHook()).measure},
	{report.Memory, withDefault, elbsim.Reference, 4, beside(10_000).measure},
	{report.Budget, bothModes, elbsim.Reference, 1, budget.measure},
	{report.DownRollout, bothModes, elbsim.Reference, 1, downRollout.measure},
	{report.OutageScaleDown, bothModes, elbsim.Reference, 1, outageScaleDown.measure},
	{report.OwnHookWide, alone, elbsim.Wide, 1, ownHook.measure},
	{report.OwnHookSlow, bothModes, slowAWS, 1, ownHook.measure},
	{report.OwnHookStatefulSet, bothModes, elbsim.Reference, 1, ownHookStatefulSet.measure},
	{report.OwnSleep, bothModes, elbsim.Reference, 1, rolls(1, 4, lab.ExecHook("sh", "-c", "sleep 5")).measure},
	{report.NoHook, bothModes, elbsim.Reference, 1, rolls(1, 4).measure},
	{report.OwnHook, append(bothModes, report.PeerDefault), elbsim.Reference, 1, ownHook.measure},
	{report.Adopt, bothModes, elbsim.Reference, 1, adopt.measure},
	{report.RolloutWide, alone, elbsim.Wide, 1, rollout.measure},
	{report.Rollout, everyone, elbsim.Reference, 1, rollout.measure},
	{report.FirstDeploy, append(withDefault, report.Companion), elbsim.Reference, 1, firstDeploy.measure},
	{report.Idle, withDefault, elbsim.Reference, 1, idle},
	{report.TenantAlone, alone, fewRules, 1, tenants{}.measure},
	{report.BadTenants, alone, fewRules, 4, tenants{bad: true}.measure},
	{report.LoneEviction, append(bothModes, report.PeerTuned), elbsim.Reference, 1, loneEviction.measure},
	{report.Recreate, append(bothModes, report.PeerDefault), elbsim.Reference, 1, recreate.measure},
	{report.Bystander, bothModes, elbsim.Reference, 1, bystander},
	{report.MemoryEmpty, withDefault, elbsim.Reference, 1, beside(0).measure},
	{report.Admission, alone, elbsim.Reference, machineLoad, admission},
	{report.AdmissionDelete, alone, elbsim.Reference, machineLoad, admissionOfDeletes},
}

// slowAWS has targets that turn healthy soon and leave late, behind an API that is slow and reports the past.
func slowAWS() elbsim.Config {
	aws := elbsim.Reference()
	aws.HealthyMin, aws.HealthyMax, aws.DeregisterLag = 3*time.Second, 5*time.Second, 25*time.Second
	aws.Latency, aws.Quirks.ReadLag = 400*time.Millisecond, 1500*time.Millisecond
	return aws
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
