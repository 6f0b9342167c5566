package gate

import (
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// The verdicts in this file are on waits for AWS Load Balancer Controller.
const (
	// ExpectedLimit is how long a pod waits for a binding. That one will come is only podgate's guess.
	ExpectedLimit = 10 * time.Minute
	// registrationLimit is how long a ready pod may go unregistered before that is a fault.
	registrationLimit = time.Minute
)

func (f *Facts) judgeExpected(e binding.Expected) Verdict {
	if e.Instance {
		return f.sentToNodes(e.By, e.Local)
	}
	if until := f.Pod.ReadySince.Add(ExpectedLimit); f.Now.Before(until) {
		return closed(api.ReasonWaitingForBinding,
			"waiting for AWS Load Balancer Controller to make the TargetGroupBinding of %s; if it lasts, see that object's Events", e.By).until(until)
	}
	return f.unprotected(open(api.ReasonBindingNotMade,
		"the pod is unprotected: AWS Load Balancer Controller has made no TargetGroupBinding for %s in %.0f minutes", e.By, ExpectedLimit.Minutes()).
		withFix("see that object's Events, and that controller's log"))
}

// orNotRegistered turns a wait for health into a fault once the other controller is overdue. The gate
// stays closed: that controller may be down, and then the old pods are all that serves.
func (f *Facts) orNotRegistered(m *Membership, v Verdict) Verdict {
	if !m.Observed || m.Status.State != targetgroup.Unregistered {
		return v
	}
	if until := f.Pod.ReadySince.Add(registrationLimit); f.Now.Before(until) {
		return v.until(until)
	}
	v.Problem = *problem.New(api.ReasonNotRegistered, "AWS Load Balancer Controller has not registered %s in %s", m.Address, binding.GroupLabel(m.Group.Name)).
		WithFix("see the Events of %s and that controller's log, and check that it is v2.4.1 or later, since older ones register no pod that waits for podgate's gate", m.Object.Short())
	return v
}
