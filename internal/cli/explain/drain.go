package explain

import (
	"context"
	"fmt"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/protection"
)

// draining says what a pod that podgate will delete is waiting for.
func (e *explainer) draining(p *topology.Pod) *Link {
	d := p.Drain
	link := &Link{Kind: "drain", Detail: fmt.Sprintf("%s, asked for %s ago by %s", d.Phase, e.Ago(d.Asked), api.Quote(d.User))}
	end, when := d.Deadline, "within %s at the latest"
	if d.DeleteAt.After(e.Now) && d.DeleteAt.Before(end) {
		end, when = d.DeleteAt, "in %s"
	}
	why := fmt.Sprintf("the pod is being drained, because %s; it waits for %s", drain.Because(d), drain.WaitsFor(d, d.Phase))
	if left := end.Sub(e.Now); !drain.Abandoned(d, e.Now) {
		link.mark(output.Waiting, Problem{
			Reason: api.ReasonDrainStarted, Cause: why, Fix: fmt.Sprintf("nothing: podgate deletes it "+when, max(0, left).Round(time.Second)),
		})
	} else {
		link.mark(output.Broken, Problem{
			Reason: api.ReasonDrainTimedOut, Cause: why + ", and should have been deleted " + e.Ago(d.Deadline) + " ago",
			Fix: "start podgate again, or finish its drains without it", Command: output.Command("podgate", "release", "--drains-only", "--controller-namespace="+e.Installation.Namespace),
		})
	}
	return ok("pod", p.Name, "draining").add(link)
}

// drained completes the link of a pod's hold if the drain is on for it, and otherwise returns nil. What is
// wrong with a short hold is for the verdict's link to say.
func (e *explainer) drained(ctx context.Context, p *topology.Pod, link *Link) *Link {
	f := drain.Gather(e.Registry, e.Installation.Holds, p, drain.Request{By: api.ByOwner}, e.Now)
	if !e.Installation.Drain || !f.Enabled || f.Hold == 0 {
		return nil
	}
	if link.Detail = p.Sleep.String(); p.Sleep >= f.Hold {
		return link
	}
	link.Detail += " of " + f.Hold.String()
	switch v, found := e.ProtectionOf(ctx, p).Of(p); {
	case !found:
	case v.Rollout.State == protection.Protected:
		link.Detail += "; the drain covers the rest"
	case v.Rollout.State == protection.Unknown:
		link.State = output.Unknown
	default:
		link.State = output.Warning
	}
	return link
}
