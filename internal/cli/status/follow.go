package status

import (
	"context"
	"time"
)

// A look lists the namespace again, so the pause grows with the time that it took.
const (
	shortestPause = 2 * time.Second
	pauseFactor   = 2
)

// Follower looks at the backends again and again.
type Follower struct {
	Look func(context.Context) (*Report, error)
	// Failed is told of a look that failed and will be tried again.
	Failed func(error)
	// Deadline, if set, is when the last look begins. It cuts none short: a look that lost AWS
	// halfway would fall back on gates, and might pass.
	Deadline time.Time
}

// Follow gives each report to see, until that wants no more, the deadline passes or ctx ends. It
// returns the last report, or the error of the first look or the last.
func (f *Follower) Follow(ctx context.Context, see func(*Report) (more bool, err error)) (last *Report, _ error) {
	for {
		began := time.Now()
		final := !f.Deadline.IsZero() && !began.Before(f.Deadline)
		report, err := f.Look(ctx)
		switch {
		case ctx.Err() != nil && last != nil:
			return last, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && (last == nil || final):
			return nil, err
		case err != nil:
			f.Failed(err)
		default:
			if more, err := see(report); !more || err != nil || final {
				return report, err
			}
			last = report
		}
		f.pause(ctx, time.Since(began))
	}
}

func (f *Follower) pause(ctx context.Context, took time.Duration) {
	pause := max(shortestPause, pauseFactor*took)
	if !f.Deadline.IsZero() {
		pause = min(pause, time.Until(f.Deadline))
	}
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
