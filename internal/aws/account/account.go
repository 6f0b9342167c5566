// Package account keeps, for each AWS account that podgate may reach, a client, a call budget, a
// directory of groups and a manager of targets. They share nothing, so that one account's failure
// does not slow another's.
package account

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// API is the part of the ELBv2 client that bound and companion groups need.
type API interface {
	targetgroup.TargetAPI
	targetgroup.GroupAPI
}

// Access is one way into AWS: podgate's own identity, or a role that it may assume.
type Access struct {
	// Role is empty for podgate's own identity.
	Role   string
	API    API
	Budget *throttle.Budget
}

// Account is an Access and the state that goes with it.
type Account struct {
	Access
	Directory *targetgroup.Directory
	Manager   *targetgroup.Manager
}

// Options configures a Set.
type Options struct {
	Routes        Routes
	Ledger        targetgroup.Ledger
	DriftInterval time.Duration
	Fate          func(targetgroup.Unclaimed) targetgroup.Fate
	Notify        func(targetgroup.Event)
	// Changed is called with each source whose groups' descriptions changed.
	Changed func(binding.Source)
	Logger  logr.Logger
}

// Set sends each reference and claim to its account. The first account is podgate's own.
type Set struct {
	routes   Routes
	accounts []*Account
}

// NewSet returns a Set that calls nothing until Run.
func NewSet(o Options) *Set {
	s := &Set{routes: o.Routes}
	for _, access := range o.Routes.Accesses {
		a := &Account{Access: access}
		a.Directory = targetgroup.NewDirectory(targetgroup.DirectoryOptions{
			API: a.API, Budget: budget{a.Budget}, RefreshInterval: o.DriftInterval,
			Changed: func(watcher string) { o.Changed(binding.ParseSource(watcher)) },
		})
		a.Manager = targetgroup.New(targetgroup.Options{
			API: a.API, Budget: budget{a.Budget}, Directory: a.Directory, Ledger: o.Ledger,
			DriftInterval: o.DriftInterval, Fate: o.Fate, Notify: o.Notify, Logger: o.Logger,
		})
		s.accounts = append(s.accounts, a)
	}
	return s
}

type budget struct{ *throttle.Budget }

var classes = map[targetgroup.Priority]throttle.Class{
	targetgroup.PriorityDeregister: throttle.Deregister,
	targetgroup.PriorityRegister:   throttle.Register,
	targetgroup.PriorityBackfill:   throttle.Backfill,
	targetgroup.PriorityPoll:       throttle.Poll,
	targetgroup.PriorityBulkPoll:   throttle.BulkPoll,
	targetgroup.PriorityBacklog:    throttle.Backlog,
	targetgroup.PriorityDrift:      throttle.Drift,
}

func (b budget) Admit(ctx context.Context, p targetgroup.Priority, tenant string) (context.Context, error) {
	return b.Budget.Admit(ctx, classes[p], tenant)
}

// Home returns the account of podgate's own identity.
func (s *Set) Home() *Account { return s.accounts[0] }

// Run works until ctx ends.
func (s *Set) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, a := range s.accounts {
		wg.Go(func() { a.Directory.Run(ctx) })
		wg.Go(func() { a.Manager.Run(ctx) })
	}
	wg.Wait()
}

// of returns nil for a reference that no account may serve.
func (s *Set) of(ref binding.Ref) *Account {
	if i, err := s.routes.Find(ref); err == nil {
		return s.accounts[i]
	}
	return nil
}

// Lookup implements [binding.Groups], for the references that were given to Watch.
func (s *Set) Lookup(ref binding.Ref) (targetgroup.Group, error) {
	i, err := s.routes.Find(ref)
	if err != nil {
		return targetgroup.Group{}, err
	}
	group, err := s.accounts[i].Directory.Get(ref.Group)
	if err == nil && ref.Role == "" && s.of(binding.Ref{Group: group.ARN}) != s.accounts[i] {
		// Two managers would otherwise write one group.
		return targetgroup.Group{}, binding.Problemf(api.ReasonInvalidAnnotation,
			"target group %s is in an account that podgate reaches through a role: name it by its ARN", binding.GroupName(ref.Group))
	}
	return group, err
}

// Watch replaces the groups that a source wants to know. Urgent ones overtake start-up work.
func (s *Set) Watch(source binding.Source, refs []binding.Ref, urgent bool) {
	for _, a := range s.accounts {
		var groups []string
		for _, ref := range refs {
			if s.of(ref) == a {
				groups = append(groups, ref.Group)
			}
		}
		a.Directory.Watch(source.String(), groups, urgent)
	}
}

// Refresh has a group read again, unless that has happened since the given time.
func (s *Set) Refresh(ref binding.Ref, since time.Time) {
	if a := s.of(ref); a != nil {
		a.Directory.Refresh(ref.Group, since)
	}
}

// Restore takes back a ledger record. Call it before the first Declare.
func (s *Set) Restore(r targetgroup.Record) {
	if a := s.of(binding.Ref{Group: r.ARN}); a != nil {
		a.Manager.Restore(r)
	}
}

// Declare replaces what a source wants, in every account.
func (s *Set) Declare(d *binding.Declaration) {
	for _, a := range s.accounts {
		own := targetgroup.Declaration{Claimant: d.Source.String(), Tenant: d.Source.Namespace, Partial: d.Partial}
		for i := range d.Claims {
			if s.of(d.Claims[i].Ref) == a {
				own.Claims = append(own.Claims, d.Claims[i].Claim)
			}
		}
		a.Manager.Declare(own)
	}
}

// Status returns what is known of a declared target of a usable binding.
func (s *Set) Status(b *binding.Binding, t targetgroup.Target) targetgroup.Status {
	return s.of(b.Ref).Manager.Status(b.Group.ARN, t)
}

// Release is [targetgroup.Manager.Release] for a usable binding.
func (s *Set) Release(b *binding.Binding) bool { return s.of(b.Ref).Manager.Release(b.Group.ARN) }

// Cleaning reports whether targets that a source gave up are still to be removed.
func (s *Set) Cleaning(source binding.Source) bool {
	return slices.ContainsFunc(s.accounts, func(a *Account) bool { return a.Manager.Cleaning(source.String()) })
}
