package doctor

import (
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/secretpath"
	"github.com/podgate/podgate/internal/kube/topology"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

func drainWebhooks(all []admissionv1.MutatingWebhook) []admissionv1.MutatingWebhook {
	return slices.DeleteFunc(slices.Clone(all), func(hook admissionv1.MutatingWebhook) bool { return !drain.IsWebhook(hook) })
}

// checkDrain says nothing if the configuration is missing or unreadable, which checkWebhook tells of.
func (d *doctor) checkDrain(hook *webhook) {
	const name = "Drain"
	lacksSecret := func(hook admissionv1.MutatingWebhook) bool {
		return strings.HasSuffix(hook.Name, api.DrainWebhookSuffix) && path.Dir(secretpath.PathOf(&hook.ClientConfig)) != drainhook.Path
	}
	abandoned := slices.DeleteFunc(d.Store.AllDrainingPods(), func(p *topology.Pod) bool { return !drain.Abandoned(p.Drain, d.Now) })
	switch {
	case len(abandoned) > 0:
		d.report(name, output.Broken, "podgate should have deleted %s by now, such as %s", output.Count(len(abandoned), "draining pod"), abandoned[0].Key()).
			Fix = "see podgate's log for a refusal, or run podgate release --drains-only"
	case hook == nil:
	case !d.Installation.Drain:
		d.report(name, output.OK, "it is turned off, so only the hold protects a pod that leaves")
	case len(hook.drain) == 0:
		d.report(name, output.Warning, "%s has no webhook for it, so only the hold protects a pod that leaves", hook.configuration).Fix = "upgrade the chart, or install it again"
	case slices.ContainsFunc(hook.drain, lacksSecret):
		d.report(name, output.Broken, "its webhooks in %s have no secret path, so no drain can start", hook.configuration).
			Fix = "see podgate's log, check --webhook-configuration, and keep GitOps tools from putting the paths back"
	default:
		d.report(name, output.OK, "its webhooks are in place")
	}
}
