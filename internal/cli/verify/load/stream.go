package load

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Stream is requests at a steady rate. A slow reply does not delay the next request.
type Stream struct {
	stop    func()
	running sync.WaitGroup

	mu      sync.Mutex
	results []Result
}

// Start sends until Stop. Requests that the end of the context cuts short have no result.
func (c *Client) Start(ctx context.Context) *Stream {
	sending, stop := context.WithCancel(ctx)
	s := &Stream{stop: stop}
	s.running.Go(func() {
		ticker := time.NewTicker(time.Second / time.Duration(c.Rate))
		defer ticker.Stop()
		for sending.Err() == nil {
			s.running.Go(func() {
				if result := c.Send(ctx); ctx.Err() == nil {
					s.mu.Lock()
					defer s.mu.Unlock()
					s.results = append(s.results, result)
				}
			})
			select {
			case <-sending.Done():
			case <-ticker.C:
			}
		}
	})
	return s
}

// Since returns the results after the first n, in the order in which they came. They must not be changed.
func (s *Stream) Since(n int) []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.results[n:])
}

// Stop waits for the requests under way, and returns every result in the order of sending. It may be called again.
func (s *Stream) Stop() []Result {
	s.stop()
	s.running.Wait()
	return slices.SortedFunc(slices.Values(s.Since(0)), func(a, b Result) int { return a.Sent.Compare(b.Sent) })
}

// Pause returns early, with the context's error, when that ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
