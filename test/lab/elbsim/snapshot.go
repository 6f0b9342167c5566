package elbsim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Snapshot is everything durable in an account, one fact a line, and can be
// compared with ==. It leaves out health and draining targets.
type Snapshot string

// Snapshot captures the account.
func (s *Sim) Snapshot() Snapshot {
	var lines []string
	add := func(id, what string, value any) {
		data, err := json.Marshal(value)
		check(err)
		lines = append(lines, fmt.Sprintf("%s %s %s", id, what, data))
	}
	s.locked(func(time.Time) {
		for arn, b := range s.balancers {
			add(arn, "is", b.describe())
		}
		for arn, l := range s.listeners {
			add(arn, "is", l.describe())
		}
		for arn, r := range s.rules {
			add(arn, "is", r.describe())
		}
		for arn, g := range s.groups {
			add(arn, "is", g.describe())
			add(arn, "attributes", g.attributes)
			for _, t := range g.targets {
				if !t.deregistered {
					add(arn, "target", t.String())
				}
			}
		}
		for arn, tags := range s.tags {
			add(arn, "tags", tags)
		}
		for id, sg := range s.firewalls {
			add(id, "is", sg.SecurityGroupSpec)
			for _, r := range sg.rules {
				add(id, "ingress", r)
			}
		}
	})
	slices.Sort(lines)
	return Snapshot(strings.Join(lines, "\n"))
}

// Diff lists the facts that later lacks (-) and adds (+). It is empty when the two are equal.
func (s Snapshot) Diff(later Snapshot) string {
	var diff strings.Builder
	list := func(sign string, from, other Snapshot) {
		known := strings.Split(string(other), "\n")
		for line := range strings.SplitSeq(string(from), "\n") {
			if _, found := slices.BinarySearch(known, line); !found && line != "" {
				diff.WriteString(sign + line + "\n")
			}
		}
	}
	list("- ", s, later)
	list("+ ", later, s)
	return diff.String()
}
