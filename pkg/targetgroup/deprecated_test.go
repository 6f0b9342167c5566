package targetgroup_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/pkg/targetgroup"
	"github.com/podgate/podgate/test/lab/elbsim"
)

func TestAProgramThatUsesTheDeprecatedNamesStillWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var leaving atomic.Bool
		ledger, removedFor := &lastRecord{}, make(chan string, 2)
		r := newRig(t, elbsim.Fast(), func(o *targetgroup.Options) {
			o.Ledger = ledger
			o.Fate = func(u targetgroup.Unclaimed) targetgroup.Fate {
				if leaving.Load() && slices.Equal(u.Claimants, []string{"other"}) {
					return targetgroup.Leaving
				}
				return targetgroup.Keep
			}
			o.Notify = func(e targetgroup.Event) {
				if e.Kind == targetgroup.Deregistered {
					removedFor <- e.Claimant
				}
			}
		})
		g, old, added := r.newGroup("web"), r.settledTarget(), r.settledTarget()
		r.aws.AddTarget(g.ARN, old.String())
		time.Sleep(time.Minute)
		r.Restore(targetgroup.Record{ARN: g.ARN, Claimants: []string{"other"}, Targets: []targetgroup.RecordedTarget{{Address: old.Address, Owner: old.Owner, Doubted: true}}})
		r.Declare(targetgroup.Declaration{Claimant: "web", Claims: []targetgroup.Claim{{Group: g, Targets: []targetgroup.Target{added}}}})
		time.Sleep(time.Second)
		if saved := ledger.Load(); !slices.Equal(saved.Claimants, []string{"other", "web"}) || !saved.Targets[0].Doubted || !r.Release(g.ARN) {
			t.Errorf("saved %+v, or was paced", saved)
		}

		r.Declare(targetgroup.Declaration{Claimant: "web"})
		time.Sleep(time.Minute)
		leaving.Store(true) // Fate is asked again with no call of Recheck.
		if time.Sleep(2 * time.Second); len(r.aws.Registered(g.ARN)) > 0 || <-removedFor+<-removedFor != "web" {
			t.Errorf("left %v, or the events name nobody", r.aws.Registered(g.ARN))
		}
	})
}
