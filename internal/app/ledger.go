package app

import (
	"github.com/go-logr/logr"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/ledger"
	"github.com/podgate/podgate/internal/problem"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// spareForeign reports the records of other clusters, and keeps their targets from being removed as
// strangers.
func spareForeign(log logr.Logger, foreign []ledger.Foreign, namespace string, targets *account.Targets, events *event.Recorder) {
	for _, f := range foreign {
		targets.Share(f.ARN)
		log.Info("Warning: "+f.Problem.Message(), "reason", f.Problem.Reason, "group", f.ARN)
		events.Warn(event.Subject{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: f.ConfigMap}, f.Problem)
	}
}

// warnOfSharedGroups tells the users of an exclusive group that somebody else registers targets there.
func warnOfSharedGroups(sources *binding.Registry, targets *account.Targets, events *event.Recorder) {
	targets.Events.Watch(func(e targetgroup.Event) {
		if e.Kind != targetgroup.GroupShared {
			return
		}
		if subject := sources.Plan(binding.ParseObject(e.Requester)).Subject; subject != (event.Subject{}) {
			events.Warn(subject, *problem.New(api.ReasonGroupShared,
				"a target that podgate removed from %s, which is exclusive, has come back, so healthy strangers now stay", binding.GroupLabel(e.ARN),
			).WithFix("look for another cluster of this name, and rename one"))
		}
	})
}
