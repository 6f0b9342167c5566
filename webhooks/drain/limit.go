package drain

import (
	"context"
	"sync"
	"time"
)

// Evictions come in hundreds when nodes are drained, and each drain's start takes several API calls.
// Started all at once, they would outlast the webhook's timeout together, and so pass with no drain.
const (
	mostStarting            = 24
	mostStartingInNamespace = 8
	// startPatience leaves most of the webhook's timeout for the start itself.
	startPatience = 3 * time.Second
)

// startLimit counts the evictions whose drains are being started. The zero value is ready.
type startLimit struct {
	mu          sync.Mutex
	total       int
	byNamespace map[string]int
}

// acquire waits for room. If it returns true, release must follow.
func (l *startLimit) acquire(ctx context.Context, namespace string) bool {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for !l.tryAcquire(namespace) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

func (l *startLimit) tryAcquire(namespace string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total >= mostStarting || l.byNamespace[namespace] >= mostStartingInNamespace {
		return false
	}
	if l.byNamespace == nil {
		l.byNamespace = map[string]int{}
	}
	l.total++
	l.byNamespace[namespace]++
	return true
}

func (l *startLimit) release(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	if l.byNamespace[namespace]--; l.byNamespace[namespace] == 0 {
		delete(l.byNamespace, namespace)
	}
}
