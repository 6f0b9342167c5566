package proc

import (
	"context"
	"time"
)

// WatchStalls times a short sleep over and over. The function that it returns ends the watch, and
// gives the most that a sleep overran: a measure of how far the machine disturbed a measurement.
func WatchStalls(ctx context.Context) (stop func() time.Duration) {
	const nap = 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		for ctx.Err() == nil {
			start := time.Now()
			time.Sleep(nap)
			longest = max(longest, time.Since(start)-nap)
		}
		result <- longest
	}()
	return func() time.Duration {
		cancel()
		return <-result
	}
}
