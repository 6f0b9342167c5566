package targetgroup_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/pkg/targetgroup"
	"github.com/podgate/podgate/test/lab/elbsim"
)

func TestARemovalThatTheFirstReadMissedIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := elbsim.Reference()
		cfg.Quirks.ReadLag = time.Second
		r := newRig(t, cfg)
		g, target := r.newGroup("web"), r.newTarget()
		target.Waiting = false
		r.aws.AddTarget(g.ARN, target.String())
		time.Sleep(time.Minute)

		r.aws.RemoveTarget(g.ARN, target.String()) // The last act of the ledger's writer.
		r.Restore(targetgroup.Record{ARN: g.ARN, Targets: []targetgroup.RecordedTarget{{Address: target.Address, Owner: target.Owner}}})
		r.declare(g, target)
		if time.Sleep(5 * time.Second); len(r.aws.Registered(g.ARN)) != 1 {
			t.Error("the target was not registered again")
		}
	})
}

func TestHealthThatAnotherWriterLeftIsNotBelievedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, elbsim.Reference())
		g, target := r.newGroup("web"), r.newTarget()
		observe := func(targets ...targetgroup.Target) {
			r.Declare(targetgroup.Declaration{Requester: "web", Claims: []targetgroup.Claim{{Group: g, Targets: targets, Observe: true}}})
		}
		observe()
		time.Sleep(time.Second)
		r.aws.AddTarget(g.ARN, target.String()) // For an owner that the Manager never hears of.
		time.Sleep(time.Minute)

		observe(target)
		time.Sleep(2 * time.Second)
		if state := r.Status(g.ARN, target).State; state != targetgroup.Probation {
			t.Errorf("the target is %q", state)
		}
		r.await(g, target)
	})
}

func TestADrainingAddressIsStillOnProbationAfterAnOwnerThatNeverRegistered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := elbsim.Reference()
		cfg.Quirks.Reregister = elbsim.Revive
		r := newRig(t, cfg)
		g, target := r.newGroup("web"), r.newTarget()
		r.declare(g, target)
		r.await(g, target)
		r.Declare(targetgroup.Declaration{Requester: g.Name}) // The Manager forgets the group.
		time.Sleep(3 * time.Second)
		r.declare(g)
		time.Sleep(time.Second)

		target.Owner = "fleeting"
		r.declare(g, target)
		target.Owner = "next"
		r.declare(g, target)
		time.Sleep(4 * time.Second)
		if state := r.Status(g.ARN, target).State; state != targetgroup.Probation {
			t.Errorf("the target is %q", state)
		}
	})
}

func TestAGroupThatIsClaimedAgainAtOnceRemembersItsRemovals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := elbsim.Reference()
		cfg.Quirks.ReadLag, cfg.HealthyMin, cfg.HealthyMax = 1900*time.Millisecond, 3*time.Second, 3*time.Second
		r := newRig(t, cfg)
		g, target := r.newGroup("web"), r.newTarget()
		r.declare(g, target)
		time.Sleep(4 * time.Second)
		r.Declare(targetgroup.Declaration{Requester: g.Name})
		time.Sleep(200 * time.Millisecond)

		target.Owner = "next"
		r.declare(g, target)
		if r.await(g, target); len(r.aws.Healthy(g.ARN)) != 1 {
			t.Error("a lagging read of the earlier owner was believed")
		}
	})
}
