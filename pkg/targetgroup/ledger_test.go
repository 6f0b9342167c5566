package targetgroup_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/pkg/targetgroup"
	"github.com/podgate/podgate/test/lab/elbsim"
)

// A ledger may still list a target that its writer had removed. That removal was in time, so the
// next Manager must not announce it as one made now.
func TestOnlyARestoredTargetThatWasStillThereIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := elbsim.New(elbsim.Reference())
		arn := aws.AddGroup(elbsim.GroupSpec{Name: "web"})
		aws.AddTarget(arn, "10.0.0.1:80")
		var announced []string
		m := targetgroup.New(targetgroup.Options{API: aws, Notify: func(e targetgroup.Event) {
			if e.Kind == targetgroup.Deregistered {
				announced = append(announced, e.Owner)
			}
		}})
		m.Restore(targetgroup.Record{ARN: arn, Claimants: []string{"web"}, Targets: []targetgroup.RecordedTarget{
			{Address: targetgroup.NewAddress("10.0.0.1", 80), Owner: "still there"},
			{Address: targetgroup.NewAddress("10.0.0.2", 80), Owner: "removed already"},
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		m.Run(ctx)
		if left := aws.Registered(arn); len(left) > 0 || !slices.Equal(announced, []string{"still there"}) {
			t.Errorf("announced %q and left %v", announced, left)
		}
	})
}
