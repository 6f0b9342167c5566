package account_test

import (
	"testing"

	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/pkg/targetgroup"
)

func TestEachPriorityIsTheClassOfItsName(t *testing.T) {
	for priority, class := range map[targetgroup.Priority]throttle.Class{
		targetgroup.PriorityDeregister: throttle.Deregister,
		targetgroup.PriorityRegister:   throttle.Register,
		targetgroup.PriorityBackfill:   throttle.Backfill,
		targetgroup.PriorityPoll:       throttle.Poll,
		targetgroup.PriorityBulkPoll:   throttle.BulkPoll,
		targetgroup.PriorityBacklog:    throttle.Backlog,
		targetgroup.PriorityDrift:      throttle.Drift,
	} {
		if throttle.Class(priority) != class {
			t.Errorf("priority %d is not the class %s", priority, class)
		}
	}
}
