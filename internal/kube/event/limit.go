package event

import (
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

type allowance struct {
	namespace string
	pods      bool
}

// allow forgets a limiter once it must be full again.
func (r *Recorder) allow(s Subject) bool {
	key := allowance{s.Namespace, s.Kind == "Pod"}
	stored, _ := r.limiters.Get(key)
	limiter, known := stored.(*rate.Limiter)
	if !known {
		limiter = rate.NewLimiter(eventRate, eventBurst)
	}
	r.limiters.Set(key, limiter, eventBurst/eventRate*time.Second)
	return limiter.Allow()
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
