package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/protection"
)

const indent = "              "

var marks = map[protection.State]output.State{protection.Protected: output.OK, protection.Unknown: output.Unknown, protection.Unprotected: output.Broken}

// Render implements [output.Report].
func (r *Report) Render(page *output.Page) {
	for _, alike := range r.fold() {
		w := alike[0]
		page.Item("", marks[w.State], r.names(alike))
		if w.State == protection.Protected {
			continue
		}
		tell(page, "  Today:      ", w.Today, protection.Verdict{}, w.WithLabel)
		switch {
		case w.WithLabel == w.Today:
			page.Line("  With label: no change")
		case w.WithLabel.Worst().State == protection.Protected:
			page.Line("  With label: protected")
		default:
			tell(page, "  With label: ", w.WithLabel, w.Today, w.WithLabel)
		}
		page.Line("")
	}
	if r.Today.Protected > 0 {
		page.Line("")
	}
	page.Line("%s", r.total())
	page.Notes(r.Notes)
}

// fold keeps the order of each set's first workload.
func (r *Report) fold() (sets [][]*Workload) {
	places := map[[2]protection.Verdict]int{}
	for i := range r.Workloads {
		w := &r.Workloads[i]
		key := [2]protection.Verdict{w.Today, w.WithLabel}
		if w.State == protection.Protected {
			key[1] = w.Today
		}
		if _, found := places[key]; !found {
			places[key], sets = len(sets), append(sets, nil)
		}
		sets[places[key]] = append(sets[places[key]], w)
	}
	return sets
}

func (r *Report) names(alike []*Workload) string {
	names, pods := make([]string, len(alike)), 0
	for i, w := range alike {
		if names[i], pods = w.Name, pods+w.Pods; r.namespace == "" {
			names[i] = w.Namespace + "/" + w.Name
		}
	}
	return fmt.Sprintf("%s (%s): %s", output.Some(names), output.Count(pods, "pod"), alike[0].State)
}

// tell writes each distinct problem of a verdict once, with the ways that it spoils. Those in told are
// not spelled out again, and only those that the label leaves need a fix of their own.
func tell(page *output.Page, heading string, v, told, left protection.Verdict) {
	answers := func(v protection.Verdict) []protection.Answer {
		return []protection.Answer{v.Rollout, v.ScaleDown, v.Eviction}
	}
	for i, a := range answers(v) {
		if a.State == protection.Protected || slices.Index(answers(v), a) < i {
			continue
		}
		var ways []string
		for _, way := range protection.Ways {
			if v.For(way) == a {
				ways = append(ways, string(way))
			}
		}
		cause, fix := a.Problem.Cause, a.Problem.Fix
		if slices.Contains(answers(told), a) {
			cause, fix = "as today", ""
		}
		page.Paragraph(heading, indent+"  ", fmt.Sprintf("%s %s: %s", strings.Join(ways, ", "), a.State, cause))
		if slices.Contains(answers(left), a) {
			page.Paragraph(indent+"  Fix: ", indent+"       ", fix)
		}
		heading = indent
	}
}

func (r *Report) total() string {
	where := ""
	if r.namespace != "" {
		where = " in namespace " + r.namespace
	}
	if len(r.Workloads) == 0 {
		return "No workload" + where + " is behind an AWS load balancer."
	}
	total := fmt.Sprintf("%s%s: %s.", output.Count(len(r.Workloads), "workload"), where, r.Today)
	if r.Today != r.WithLabel {
		total += fmt.Sprintf(" With podgate, the label %s and a restart: %s.", r.Label, r.WithLabel)
	}
	return total
}

// String leaves out the unknown if there are none.
func (t Totals) String() string {
	if t.Unknown == 0 {
		return fmt.Sprintf("%d unprotected, %d protected", t.Unprotected, t.Protected)
	}
	return fmt.Sprintf("%d unprotected, %d unknown, %d protected", t.Unprotected, t.Unknown, t.Protected)
}
