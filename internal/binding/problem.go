package binding

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// Problem is why a binding cannot be used. Its Message names the cause and the fix, and stays the
// same for as long as the cause does.
type Problem struct {
	Reason  api.Reason
	Message string
	// Backend narrows a [Provision]'s problem to one backend.
	Backend topology.Backend
}

// Error lets [Groups] refuse a reference with a Problem of its own.
func (p *Problem) Error() string { return p.Message }

// Pending reports whether the problem is only that an answer has not come yet.
func (p *Problem) Pending() bool { return p.Reason == api.ReasonWaitingForBackend }

// Problemf builds a Problem.
func Problemf(reason api.Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ProblemOf explains an error from looking up, reading or writing a group.
func ProblemOf(group string, err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	group = "target group " + GroupName(group)
	switch {
	case errors.Is(err, targetgroup.ErrPending):
		return Problemf(api.ReasonWaitingForBackend, "%s is being looked up", group)
	case errors.Is(err, targetgroup.ErrLedger):
		return Problemf(api.ReasonLedgerUnavailable, "nothing is registered in %s until podgate can write its ledger ConfigMap: see podgate's log, and check its RBAC and quota", group)
	case targetgroup.IsNotFound(err):
		return Problemf(api.ReasonGroupNotFound, "%s does not exist in podgate's account and region: create it, or correct its name or ARN", group)
	case targetgroup.IsDenied(err):
		return Problemf(api.ReasonAccessDenied, "IAM denies %s for %s: add it to the policy of podgate's role", operationOf(err), group)
	case targetgroup.IsThrottled(err):
		return Problemf(api.ReasonThrottled, "AWS is throttling calls for %s: podgate retries; if it lasts, look for other callers in the account", group)
	case targetgroup.IsQuota(err):
		return Problemf(api.ReasonQuotaExceeded, "%s is at a quota (%s): raise it in Service Quotas, or lower maxSurge", group, targetgroup.Code(err))
	case targetgroup.IsInvalid(err):
		return Problemf(api.ReasonTargetRefused, "AWS refuses %s for %s: %s", operationOf(err), group, saidByAWS(err))
	}
	return Problemf(api.ReasonAWSError, "%s fails for %s (%s): podgate retries; if it lasts, see its log, and check its credentials and network",
		operationOf(err), group, cmp.Or(targetgroup.Code(err), "no answer"))
}

// GroupName returns the name in a target group's ARN, and a name as it is.
func GroupName(group string) string {
	if _, rest, found := strings.Cut(group, ":targetgroup/"); found {
		group, _, _ = strings.Cut(rest, "/")
	}
	return api.Quote(group)
}

func operationOf(err error) (operation string) {
	operation = "the call"
	// The innermost is the one that failed, such as AssumeRole on the way to a read.
	for failed, ok := errors.AsType[*smithy.OperationError](err); ok; failed, ok = errors.AsType[*smithy.OperationError](failed.Err) {
		operation = failed.OperationName
	}
	return operation
}

func saidByAWS(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return api.Quote(apiErr.ErrorMessage())
	}
	return ""
}
