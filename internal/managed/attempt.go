package managed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/pkg/targetgroup"
)

const (
	firstRetry, lastRetry = 250 * time.Millisecond, 10 * time.Second
	// readLag is how long a read may still show the state before a write. AWS gives no figure.
	readLag = 2 * time.Second
	// failuresToTell is when a passing fault has lasted long enough to report.
	failuresToTell = 3
)

// errLater means that a step was not made, or failed, and that this is not worth telling yet.
var errLater = errors.New("not done yet")

// step names one change, so that its failures can be counted.
type step struct{ action, subject, namespace string }

func groupStep(action string, g *inventory.Group) step {
	return step{action: action, subject: g.Name, namespace: g.Service.Namespace}
}

type failure struct {
	count   int
	err     error
	retryAt time.Time
}

func (f *failure) record(err error) {
	if err == nil {
		*f = failure{}
		return
	}
	wait := min(firstRetry<<min(f.count, 10), lastRetry)
	if isRefusal(err) {
		wait = lastRetry
	}
	f.count, f.err, f.retryAt = f.count+1, err, time.Now().Add(wait)
}

// worthTelling returns the error once it is, and nil before.
func (f *failure) worthTelling() error {
	if f.count >= failuresToTell || isRefusal(f.err) {
		return f.err
	}
	return nil
}

func isQuota(err error) bool {
	code := targetgroup.Code(err)
	return strings.HasPrefix(code, "TooMany") || code == "RulesPerSecurityGroupLimitExceeded"
}

var refusals = []string{
	"ValidationError", "InvalidConfigurationRequest", "InvalidLoadBalancerAction", "IncompatibleProtocols",
	"UnsupportedProtocol", "TargetGroupAssociationLimit", "OperationNotPermitted",
}

// isRefusal reports an answer that changed nothing, and that a quick retry will not change.
func isRefusal(err error) bool {
	return targetgroup.IsDenied(err) || isQuota(err) || slices.Contains(refusals, targetgroup.Code(err))
}

// reading says how current one part of the account's picture is.
type reading struct {
	// at is zero until the first read.
	at, due time.Time
	// doubted stops changes until the next read.
	doubted bool
	// named are the listeners that classes named at the last read of a load balancer.
	named []string
	failure
}

func (r *reading) doubt() {
	if !r.doubted {
		r.doubted, r.due = true, time.Now().Add(readLag)
	}
}

// refresh reads if that is due, and reports whether there is a picture at all.
func (p *pass) refresh(r *reading, read func() error) bool {
	if !time.Now().Before(r.due) {
		began, err := time.Now(), read()
		if r.record(err); err == nil {
			r.at, r.due, r.doubted = began, began.Add(p.opts.DriftInterval), false
		} else {
			r.due = r.retryAt
			p.log.Error(err, "Cannot read from AWS")
		}
	}
	p.wakeAt(r.due)
	return !r.at.IsZero()
}

func (p *pass) refreshGroups() {
	if len(p.classes) > 0 || p.holdsAnything() {
		p.refresh(&p.groupList, func() error { return p.aws.ReadGroups(p.ctx) })
	}
}

// change makes one change to the part of AWS that r is about, unless it must wait. It returns nil,
// errLater, or an error to tell.
func (p *pass) change(r *reading, s step, call func(context.Context) error) error {
	own, shared := p.failures.at(s), p.failures.at(step{action: s.action})
	switch {
	case !p.isAfter(own.retryAt) || !p.isAfter(shared.retryAt) || r.doubted || r.at.IsZero():
		return cmp.Or(own.worthTelling(), shared.worthTelling(), r.worthTelling(), errLater)
	case p.writes == 0:
		p.wakeAt(time.Now())
		return cmp.Or(own.worthTelling(), shared.worthTelling(), errLater)
	case !p.fresh:
		p.mustBeFresh = true
		p.wakeAt(time.Now())
		return errLater
	}
	p.writes--
	p.wakeAt(time.Now()) // One change may allow another that the pass has already gone by.
	err := call(p.ctx)
	if own.record(err); err == nil {
		p.log.Info("Changed AWS", "action", s.action, "subject", s.subject)
		shared.record(nil)
		return nil
	}
	p.log.Error(err, "Cannot change AWS", "action", s.action, "subject", s.subject)
	p.learnFrom(err, s, r)
	return cmp.Or(own.worthTelling(), errLater)
}

func (p *pass) learnFrom(err error, s step, r *reading) {
	switch code := targetgroup.Code(err); {
	case code == "TooManyRules" || code == "TooManyTargetGroups" || targetgroup.IsDenied(err) && strings.HasPrefix(s.action, "create"):
		p.failures.at(step{action: s.action}).record(err) // Every other such step would be refused too.
	case code == "ResourceInUse":
		// That is usual for a while after the last rule went, but there may be one that we have not seen.
		p.groupList.due = earlier(p.groupList.due, time.Now().Add(lastRetry))
		for _, b := range p.balancers {
			b.due = earlier(b.due, p.groupList.due)
		}
	case targetgroup.IsNotFound(err):
		p.groupList.doubt()
	case !isRefusal(err) && !targetgroup.IsThrottled(err):
		r.doubt() // The call may have taken effect, or the picture was wrong.
	}
}

// roomWasMade lets the steps that a quota refused try again at once.
func (p *pass) roomWasMade() {
	for _, failures := range []map[step]*failure{p.failures.current, p.failures.previous} {
		for _, f := range failures {
			if isQuota(f.err) {
				f.retryAt = time.Time{}
			}
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
