package elbsim

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Result is the outcome of one health check.
type Result int

// The outcomes of a health check.
const (
	OK Result = iota
	WrongCode
	Timeout
	Refused
)

// Answered is WrongCode with the HTTP status, which the target's description then names.
func Answered(status int) Result { return Result(status) }

func (r Result) hasStatus() bool { return r > Refused }

// HealthCheck is a group's settings for checking its targets.
type HealthCheck struct {
	GroupARN string
	// Protocol is HTTP, HTTPS or TCP. Codes is like "200", "200,204" or "200-299".
	Protocol, Path, Codes string
	Interval, Timeout     time.Duration
}

// Probe says what a health check of address ("ip:port", the health-check port)
// would give now. It runs under the simulator's lock whenever a target is
// looked at, so it must be quick and must not call the Sim. A changed answer
// counts from the first look; call [Sim.Recheck] to make that exact.
type Probe func(address string, check HealthCheck) Result

// Accepts reports whether the status is one of the expected codes.
func (c HealthCheck) Accepts(status int) bool {
	for part := range strings.SplitSeq(c.Codes, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		low, _ := strconv.Atoi(from)
		high, _ := strconv.Atoi(to)
		if low <= status && status <= high {
			return true
		}
	}
	return false
}

// Recheck probes every target now. Call it after the Probe's answer changed,
// without holding a lock that the Probe takes.
func (s *Sim) Recheck() { s.locked(s.advanceAll) }

// Force fixes the health of address ("ip:port") whenever it is registered in the group.
func (s *Sim) Force(groupARN, address string, h Health) {
	s.editGroup(groupARN, func(g *group, _ time.Time) { g.forced[parseKey(address)] = h })
}

// Unforce hands a target back to its health checks.
func (s *Sim) Unforce(groupARN, address string) {
	s.editGroup(groupARN, func(g *group, _ time.Time) { delete(g.forced, parseKey(address)) })
}

// SetZone puts an in-VPC address in a zone, whatever its subnet says.
func (s *Sim) SetZone(ip, zone string) {
	s.locked(func(now time.Time) {
		s.zones[netip.MustParseAddr(ip)] = zone
		for _, g := range s.groups {
			for _, t := range g.targets {
				t.zone = s.zoneOf(g, t)
			}
		}
		s.advanceAll(now)
	})
}

func (s *Sim) probe(g *group, t *target) Result {
	if s.checkers > 0 {
		return *given(t.measured, Timeout)
	}
	if s.cfg.Probe == nil {
		return OK
	}
	return s.cfg.Probe(g.checkedAt(t.key).String(), g.healthCheck())
}

func (g *group) checkedAt(k key) key {
	if *g.desc.HealthCheckPort != trafficPort {
		port, _ := strconv.ParseUint(*g.desc.HealthCheckPort, 10, 16)
		k.port = int32(port)
	}
	return k
}

func (g *group) healthCheck() HealthCheck {
	c := HealthCheck{
		GroupARN: g.arn,
		Protocol: string(g.desc.HealthCheckProtocol),
		Path:     aws.ToString(g.desc.HealthCheckPath),
		Interval: time.Duration(*g.desc.HealthCheckIntervalSeconds) * time.Second,
		Timeout:  time.Duration(*g.desc.HealthCheckTimeoutSeconds) * time.Second,
	}
	if m := g.desc.Matcher; m != nil {
		c.Codes = aws.ToString(m.HttpCode)
	}
	return c
}

func (r Result) health(g *group) Health {
	switch {
	case g.isNetwork() || r == Refused:
		return Failed
	case r == WrongCode || r.hasStatus():
		return Mismatch
	}
	return TimedOut
}
