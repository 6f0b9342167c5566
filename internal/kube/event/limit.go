package event

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/podgate/podgate/internal/problem"
)

// All Events share one queue of 1,000, which drops what does not fit. So each namespace has an
// allowance, and a second one for its pods, which may be thousands and have their conditions too.
const (
	eventRate  = 1
	eventBurst = 100
	// tellAgain is when a standing problem that was over the allowance is next tried.
	tellAgain = 30 * time.Second
	// mostProblems is how many of one object's standing problems of one reason are told at a time.
	mostProblems = 10
)

type allowances struct {
	mu       sync.Mutex
	limiters map[allowance]*rate.Limiter
	sweptAt  time.Time
}

type allowance struct {
	namespace string
	pods      bool
}

func (a *allowances) allow(s Subject) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, key := time.Now(), allowance{s.Namespace, s.Kind == "Pod"}
	if now.Sub(a.sweptAt) > time.Minute {
		maps.DeleteFunc(a.limiters, func(_ allowance, l *rate.Limiter) bool { return l.TokensAt(now) >= eventBurst })
		a.sweptAt = now
	}
	if a.limiters[key] == nil {
		a.limiters[key] = rate.NewLimiter(eventRate, eventBurst)
	}
	return a.limiters[key].AllowN(now, 1)
}

func firstOfEachReason(problems []problem.Problem) (first []problem.Problem) {
	counts := map[problem.Reason]int{}
	for _, p := range problems {
		if counts[p.Reason]++; counts[p.Reason] <= mostProblems {
			first = append(first, p)
		}
	}
	return first
}
