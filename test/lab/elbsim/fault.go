package elbsim

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// Fault is what goes wrong with one call. The zero value is nothing.
type Fault struct {
	// Throttle refuses the call for its rate.
	Throttle bool
	// Code refuses it with that error: AccessDenied is HTTP 403, InternalFailure 500.
	Code string
	// LoseReply applies the call and then fails the connection.
	LoseReply bool
	// Hang holds the call until the channel is closed. A call abandoned meanwhile has no effect.
	Hang <-chan struct{}
	// HangReply applies the call and holds the reply until the channel is closed.
	HangReply <-chan struct{}
	// EmptyHealth drops every target from a health reply, PartialHealth the latter half, rounded up.
	EmptyHealth, PartialHealth bool
}

// Hook picks the fault for an arriving call. It runs concurrently and without
// the simulator's lock, so it may call the Sim's set-up and observation methods.
type Hook func(Call) Fault

// SetHook replaces the fault hook; nil removes it.
func (s *Sim) SetHook(h Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = h
}

// Always gives every call the fault.
func Always(f Fault) Hook { return func(Call) Fault { return f } }

// Sometimes gives a call the fault with probability p.
func Sometimes(seed uint64, p float64, f Fault) Hook {
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(seed, 1))
	return Always(f).When(func(Call) bool {
		mu.Lock()
		defer mu.Unlock()
		return r.Float64() < p
	})
}

// FirstOf gives a call the first fault that any of the hooks picks.
func FirstOf(hooks ...Hook) Hook {
	return func(c Call) Fault {
		for _, h := range hooks {
			if f := h(c); f != (Fault{}) {
				return f
			}
		}
		return Fault{}
	}
}

// When narrows the hook to the calls that match.
func (h Hook) When(match func(Call) bool) Hook {
	return func(c Call) Fault {
		if !match(c) {
			return Fault{}
		}
		return h(c)
	}
}

// On narrows the hook to the given actions.
func (h Hook) On(actions ...string) Hook {
	return h.When(func(c Call) bool { return slices.Contains(actions, c.Action) })
}

// For narrows the hook to calls that name the resource.
func (h Hook) For(arn string) Hook {
	return h.When(func(c Call) bool { return slices.Contains(c.ARNs, arn) })
}

// Times ends the hook after it has given n faults.
func (h Hook) Times(n int) Hook {
	var given atomic.Int64
	return func(c Call) Fault {
		if f := h(c); f != (Fault{}) && given.Add(1) <= int64(n) {
			return f
		}
		return Fault{}
	}
}

func (f Fault) trim(reply any) {
	out, ok := reply.(*elbv2.DescribeTargetHealthOutput)
	switch {
	case ok && f.EmptyHealth:
		out.TargetHealthDescriptions = nil
	case ok && f.PartialHealth:
		out.TargetHealthDescriptions = out.TargetHealthDescriptions[:len(out.TargetHealthDescriptions)/2]
	}
}
