package gate

import (
	"slices"
	"strings"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
)

// The gates in this file are those of ALB ingress controller v1. They are ours only for Ingresses
// of our class.

func judgeAny(f *Facts) Verdict {
	parts := f.judgeEach(slices.DeleteFunc(slices.Clone(f.Memberships), func(m Membership) bool { return !m.V1Gates }))
	if i := slices.IndexFunc(parts, func(v Verdict) bool { return v.Reason == api.ReasonTargetHealthy }); i >= 0 {
		return parts[i]
	}
	switch {
	case len(parts) > 0:
		return combine(parts)
	case len(f.Foreign)+len(f.Siblings)+len(f.Memberships) > 0:
		return Verdict{}
	}
	return f.settled(closed(api.ReasonGateMatchesNothing, "%s", f.whyNoBackend()).withFix("bind the pod to a group, or remove the gate"))
}

// judgeNamed takes the gate's name, which is INGRESS_SERVICE_PORT.
func judgeNamed(f *Facts, name string) Verdict {
	ingress, backend, _ := strings.Cut(name, "_")
	service, port, _ := strings.Cut(backend, "_")
	named := slices.DeleteFunc(slices.Clone(f.Memberships), func(m Membership) bool {
		return !m.V1Gates || m.Object.Name != ingress || m.Backend.Service != service || m.Backend.Port != port && !m.Port.Is(port)
	})
	switch {
	case len(named) > 0:
		return combine(f.judgeEach(named))
	case slices.ContainsFunc(slices.Concat(f.Foreign, f.Siblings), func(o binding.Object) bool { return o.Name == ingress }):
		return Verdict{}
	}
	return f.settled(closed(api.ReasonGateMatchesNothing, "%s is no bound backend of this pod", api.Quote(name)).
		withFix("name the gate %sINGRESS_SERVICE_PORT, or use %s", api.V1GatePrefix, api.Gate))
}
