// Package account keeps, for each AWS account that podgate may reach, a client, a call budget, a
// directory of groups and a manager of targets. They share nothing, so that one account's failure
// does not slow another's.
package account

import (
	"context"
	"sync"

	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// API is the part of the ELBv2 client that bound and companion groups need.
type API interface {
	targetgroup.TargetAPI
	targetgroup.GroupAPI
	targetgroup.AttributeAPI
}

// Access is one way into AWS: podgate's own identity, or a role that it may assume.
type Access struct {
	// Role is empty for podgate's own identity.
	Role   string
	API    API
	Budget *throttle.Budget
}

// budget relies on the classes being the priorities, in their order.
type budget struct{ *throttle.Budget }

func (b budget) Admit(ctx context.Context, p targetgroup.Priority, tenant string) (context.Context, error) {
	return b.Budget.Admit(ctx, throttle.Class(p), tenant)
}

// runAll returns when each has.
func runAll[T interface{ Run(context.Context) }](ctx context.Context, each []T) error {
	var wg sync.WaitGroup
	for _, one := range each {
		wg.Go(func() { one.Run(ctx) })
	}
	wg.Wait()
	return nil
}
