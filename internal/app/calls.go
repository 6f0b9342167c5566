package app

import (
	"github.com/podgate/podgate/internal/aws/access"
	"github.com/podgate/podgate/internal/aws/throttle"
)

// callObserver tells of each call to AWS twice.
type callObserver struct {
	throttle.Observer
	refusals *access.Refusals
}

func (o callObserver) Called(operation string, err error) {
	o.Observer.Called(operation, err)
	o.refusals.Called(operation, err)
}
