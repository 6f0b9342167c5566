package managed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/smithy-go"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/aws/access"
	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/internal/managed/route"
	problems "github.com/podgate/podgate/internal/problem"
	ingresssource "github.com/podgate/podgate/internal/source/ingress"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// maxTold bounds the Events about one Ingress, whose every path may fail in the same way.
const maxTold = 10

// report is what a pass found out about one Ingress.
type report struct {
	// groups must hold targets now.
	groups   []*inventory.Group
	problems []problem
	// pending is set when not all of its rules could be read.
	pending              bool
	hasRules, hasGarbage bool
}

// problem holds the gates of its backend's pods, unless that backend has its group all the same.
type problem struct {
	// reason is empty for a step that is only waiting for its turn.
	reason  api.Reason
	message string
	// backend is nil for all backends. group, if set, is the name of the one that is in question.
	backend *backend
	group   string
	// match is set for a problem with one route.
	match *route.Match
	// notice holds no gate in any case, and blocks does even if the backend has its group.
	notice, blocks bool
}

func (r *report) add(p problem) { r.problems = append(r.problems, p) }

func (r *report) notify(err error, what string) {
	if p := awsProblem(err, what); p.reason != "" {
		p.notice = true
		r.add(p)
	}
}

func (r *report) use(g *inventory.Group) {
	if !slices.Contains(r.groups, g) {
		r.groups = append(r.groups, g)
	}
}

// isServed reports whether the backend of a problem has a group behind the load balancer.
func (r *report) isServed(p problem) bool {
	return !p.blocks && p.backend != nil && slices.ContainsFunc(r.groups, func(g *inventory.Group) bool {
		if p.group != "" {
			return g.Name == p.group
		}
		return g.Service.Name == p.backend.Service && g.Port == p.backend.number
	})
}

func (ing *ingress) answer() *answer {
	a := &answer{asked: ing.asked}
	a.Pending = ing.pending
	for _, g := range ing.groups {
		a.Entries = append(a.Entries, api.GroupEntry{Service: g.Service.Name, Port: g.Port, Group: g.ARN})
	}
	slices.SortFunc(a.Entries, func(x, y api.GroupEntry) int { return cmp.Compare(x.Group, y.Group) })
	for _, p := range ing.problems {
		a.tell(p, ing.isServed(p))
	}
	a.Cleaning = ing.class == nil && (ing.hasRules || ing.hasGarbage || ing.pending)
	a.Managed = a.asked.managed || a.Cleaning
	return a
}

func (a *answer) tell(p problem, served bool) {
	told := ingresssource.BackendProblem{Problem: problems.Problem{Reason: p.reason, Cause: p.message}}
	if p.reason == "" {
		told.Problem = problems.Problem{Reason: api.ReasonWaitingForBackend, Cause: "the target group and its listener rule are being made"}
	}
	if p.notice || served || p.backend != nil && p.backend.Service == "" {
		if p.reason != "" && !slices.Contains(a.Notices, told.Problem) && (len(a.Notices) < maxTold || !hasReason(a.Notices, p.reason)) {
			a.Notices = append(a.Notices, told.Problem)
		}
		return
	}
	if p.backend != nil {
		told.Backend = p.backend.Backend
	}
	held := slices.ContainsFunc(a.Problems, func(q ingresssource.BackendProblem) bool { return q.Backend == told.Backend })
	if !slices.Contains(a.Problems, told) && (!held || len(a.Problems) < maxTold) {
		a.Problems = append(a.Problems, told)
	}
}

// awsProblem explains an error in words that stay the same from one attempt to the next.
func awsProblem(err error, what string) problem {
	explain := func(reason api.Reason, format string, args ...any) problem {
		return problem{reason: reason, message: what + ": " + fmt.Sprintf(format, args...)}
	}
	operation, barred := access.Operation(err), access.Explain(err)
	answered, ok := errors.AsType[smithy.APIError](err)
	switch {
	case errors.Is(err, errLater):
		return problem{}
	case barred != nil:
		return explain(barred.Reason, "%s", barred.Message())
	case !ok:
		return explain(api.ReasonAWSError, "%s gets no answer. podgate retries; if it lasts, see its log, and check its credentials and network", operation)
	case targetgroup.IsThrottled(err):
		return explain(api.ReasonThrottled, "AWS is throttling %s. podgate retries; if it lasts, look for other callers in the account", operation)
	case targetgroup.IsQuota(err):
		return explain(api.ReasonQuotaExceeded, "a quota is reached (%s). Raise it in Service Quotas, or remove routes that are not needed", answered.ErrorCode())
	}
	return explain(api.ReasonAWSError, "AWS answers %s with %s, %s", operation, answered.ErrorCode(), api.Quote(answered.ErrorMessage()))
}

// hasReason lets one problem of each kind past maxTold.
func hasReason(told []problems.Problem, reason api.Reason) bool {
	return slices.ContainsFunc(told, func(p problems.Problem) bool { return p.Reason == reason })
}
