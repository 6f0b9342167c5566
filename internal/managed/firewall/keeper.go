// Package firewall keeps the security-group rules that let a load balancer reach its targets. It
// revokes only rules that carry this installation's tags.
package firewall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	// grace keeps a port open after a target group stops naming it, while its old targets leave.
	grace = 2 * time.Minute
	// The waits after a passing fault and after a refusal.
	retrySoon, retryLater = time.Second, 10 * time.Second
	callTimeout           = 15 * time.Second
)

// Opening lets members of the security group Source reach a TCP port on members of Group.
type Opening struct {
	Group, Source string
	Port          int32
}

// Need is what one target group needs.
type Need struct {
	Class    string
	Openings []Opening
	// Unknown keeps whatever the group needed before.
	Unknown bool
}

// Options configures a [Keeper].
type Options struct {
	EC2 *EC2
	// Cluster and Installation are the tags that make a rule ours.
	Cluster, Installation string
	// Serves reports whether a class is still this installation's.
	Serves        func(class string) bool
	DriftInterval time.Duration
}

// Keeper holds the rules as last read or written. One goroutine at a time may use it.
type Keeper struct {
	opts     Options
	openings map[Opening]*state
	// readAt is zero when the rules must be read again.
	readAt  time.Time
	reading failure
}

type state struct {
	// ruleID is set while a rule of ours exists, and foreign while somebody else's does.
	ruleID  string
	foreign bool
	class   string
	// users are the target groups that keep the opening, and since when each has not needed it.
	users map[string]time.Time
	failure
}

type failure struct {
	err     error
	retryAt time.Time
}

// Result is the outcome of [Keeper.Sync].
type Result struct {
	// Failures say, by target group, why an opening that it needs is not there.
	Failures map[string]*Failure
	// Revoking is set while a rule that nothing needs may still exist.
	Revoking bool
	// Next is when to call Sync again, if nothing changes before.
	Next time.Time
}

// New returns a Keeper that knows of no rule yet.
func New(opts Options) *Keeper { return &Keeper{opts: opts, openings: map[Opening]*state{}} }

// Idle reports whether the Keeper knows of no rule to keep or revoke.
func (k *Keeper) Idle() bool { return len(k.openings) == 0 }

// Sync opens and closes ports. needs must have every managed target group that exists, so that a
// rule outlives the last group that used it.
func (k *Keeper) Sync(ctx context.Context, needs map[string]Need) Result {
	k.refresh(ctx, needs)
	k.note(needs)
	result := Result{Failures: map[string]*Failure{}, Next: k.readAt.Add(k.opts.DriftInterval), Revoking: k.reading.err != nil}
	for _, o := range slices.SortedFunc(maps.Keys(k.openings), compare) {
		s := k.openings[o]
		if !k.readAt.IsZero() && !time.Now().Before(s.retryAt) {
			k.converge(ctx, o, s)
		}
		k.report(o, s, needs, &result)
	}
	if k.readAt.IsZero() {
		result.Next = k.reading.retryAt
	}
	return result
}

func compare(a, b Opening) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Port, b.Port))
}

func (k *Keeper) state(o Opening) *state {
	if k.openings[o] == nil {
		k.openings[o] = &state{users: map[string]time.Time{}}
	}
	return k.openings[o]
}

func (k *Keeper) refresh(ctx context.Context, needs map[string]Need) {
	if time.Since(k.readAt) < k.opts.DriftInterval || time.Now().Before(k.reading.retryAt) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	rules, err := k.opts.EC2.describe(ctx, api.TagCluster, k.opts.Cluster)
	if k.readAt, k.reading = (time.Time{}), failed(err); err != nil {
		return
	}
	k.readAt = time.Now()
	for _, s := range k.openings {
		s.ruleID, s.foreign = "", false
	}
	for _, r := range rules {
		if r.tags[api.TagCluster] == k.opts.Cluster && r.tags[api.TagInstallation] == k.opts.Installation && k.opts.Serves(r.tags[api.TagClass]) {
			k.adopt(r, needs)
		}
	}
}

// adopt credits a rule from before this process to every group, since any may have needed it.
func (k *Keeper) adopt(r rule, needs map[string]Need) {
	o := r.Opening
	if k.openings[o] == nil {
		s := k.state(o)
		for user := range needs {
			s.users[user] = time.Now()
		}
	}
	k.openings[o].ruleID, k.openings[o].class = r.id, r.tags[api.TagClass]
}

func (k *Keeper) note(needs map[string]Need) {
	now := time.Now()
	for user, need := range needs {
		for _, o := range need.Openings {
			s := k.state(o)
			s.users[user], s.class = time.Time{}, need.Class
		}
	}
	for o, s := range k.openings {
		for user, since := range s.users {
			switch need, exists := needs[user]; {
			case exists && (need.Unknown || slices.Contains(need.Openings, o)):
				s.users[user] = time.Time{}
			case exists && since.IsZero():
				s.users[user] = now
			case !exists || now.Sub(since) >= grace:
				delete(s.users, user)
			}
		}
	}
}

func (k *Keeper) converge(ctx context.Context, o Opening, s *state) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var err error
	switch {
	case len(s.users) > 0 && s.ruleID == "" && !s.foreign:
		err = k.open(ctx, o, s)
	case len(s.users) == 0:
		err = k.close(ctx, o, s)
	}
	if s.failure = failed(err); err != nil && !targetgroup.IsRefusal(err) {
		// The call may have taken effect.
		k.readAt, k.reading.retryAt = time.Time{}, s.retryAt
	}
}

func (k *Keeper) open(ctx context.Context, o Opening, s *state) (err error) {
	s.ruleID, err = k.opts.EC2.authorize(ctx, o, map[string]string{api.TagCluster: k.opts.Cluster, api.TagInstallation: k.opts.Installation, api.TagClass: s.class})
	if s.foreign = targetgroup.Code(err) == "InvalidPermission.Duplicate"; s.foreign {
		return nil
	}
	if err == nil {
		logr.FromContextOrDiscard(ctx).Info("Opened a port", "securityGroup", o.Group, "source", o.Source, "port", o.Port)
	}
	return err
}

func (k *Keeper) close(ctx context.Context, o Opening, s *state) error {
	if s.ruleID != "" {
		if err := k.opts.EC2.revoke(ctx, o.Group, s.ruleID); err != nil && !isNotFound(err) {
			return err
		}
		logr.FromContextOrDiscard(ctx).Info("Closed a port", "securityGroup", o.Group, "source", o.Source, "port", o.Port)
	}
	delete(k.openings, o)
	return nil
}

func (k *Keeper) report(o Opening, s *state, needs map[string]Need, result *Result) {
	if k.openings[o] == nil {
		return
	}
	wake := func(at time.Time) {
		if at.Before(result.Next) {
			result.Next = at
		}
	}
	if s.err != nil {
		wake(s.retryAt)
	}
	result.Revoking = result.Revoking || len(s.users) == 0
	err := cmp.Or(k.reading.err, s.err)
	for user, since := range s.users {
		if !since.IsZero() {
			wake(since.Add(grace))
		}
		if err != nil && s.ruleID == "" && !s.foreign && slices.Contains(needs[user].Openings, o) && result.Failures[user] == nil {
			result.Failures[user] = &Failure{Opening: o, Err: err}
		}
	}
}
