package elbsim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Target is the true state of a registered or draining target, free of read lag.
type Target struct {
	// Address is "ip:port" or "instance:port".
	Address, Zone string
	Health
}

// Registration is one stay of a target in a group. A time is zero until it has come.
type Registration struct {
	Address                                 string
	RegisteredAt, HealthyAt, DeregisteredAt time.Time
}

// Targets returns a group's targets, draining ones included, by address. A missing group has none.
func (s *Sim) Targets(groupARN string) []Target {
	return s.targets(groupARN, func(t *target) bool { return t.health() != NotRegistered })
}

// Registered returns the sorted addresses that are registered in a group and not draining.
func (s *Sim) Registered(groupARN string) []string {
	return addresses(s.targets(groupARN, func(t *target) bool { return !t.deregistered }))
}

// Healthy returns the sorted addresses that are healthy in a group.
func (s *Sim) Healthy(groupARN string) []string {
	return addresses(s.targets(groupARN, func(t *target) bool { return t.health().State == Healthy.State }))
}

// HealthOf returns the health of one address in a group.
func (s *Sim) HealthOf(groupARN, address string) Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := parseKey(address)
	g := s.groups[groupARN]
	if g == nil || g.byKey[k] == nil {
		return NotRegistered
	}
	s.advance(g, g.byKey[k], time.Now())
	return g.byKey[k].health()
}

// History returns every registration that a group has had, oldest first.
func (s *Sim) History(groupARN string) (history []Registration) {
	s.viewGroup(groupARN, func(g *group) {
		for _, r := range g.history {
			history = append(history, *r)
		}
	})
	return history
}

// Groups returns the settings of every group, by name.
func (s *Sim) Groups() (groups []types.TargetGroup) {
	s.locked(func(time.Time) {
		for _, g := range sortedValues(s.groups) {
			groups = append(groups, g.describe())
		}
	})
	return groups
}

// LoadBalancerOf returns the ARN and DNS name of a group's load balancer, if it has one.
func (s *Sim) LoadBalancerOf(groupARN string) (arn, dnsName string) {
	s.viewGroup(groupARN, func(g *group) {
		if g.balancer != nil {
			arn, dnsName = g.balancer.arn, g.balancer.DNSName
		}
	})
	return arn, dnsName
}

// Tags returns a resource's tags.
func (s *Sim) Tags(arn string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.tags[arn])
}

func (s *Sim) targets(groupARN string, keep func(*target) bool) (targets []Target) {
	s.viewGroup(groupARN, func(g *group) {
		for _, t := range g.targets {
			if keep(t) {
				targets = append(targets, Target{Address: t.String(), Zone: t.zone, Health: t.health()})
			}
		}
	})
	slices.SortFunc(targets, func(a, b Target) int { return strings.Compare(a.Address, b.Address) })
	return targets
}

func (s *Sim) viewGroup(arn string, view func(*group)) {
	s.locked(func(now time.Time) {
		if g := s.groups[arn]; g != nil {
			s.advanceGroup(g, now)
			view(g)
		}
	})
}

func addresses(targets []Target) (list []string) {
	for _, t := range targets {
		list = append(list, t.Address)
	}
	return list
}
