package service

import (
	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Standing is how a Service that names groups relates to this installation.
type Standing int

const (
	// Ours is served here.
	Ours Standing = iota
	// Unclaimed is served by the first installation that writes its [Claim] on it.
	Unclaimed
	// Sibling is another podgate installation's.
	Sibling
)

// StandingOf classifies a Service. Its namespace decides. A Service has no class, so installations that
// are split by class alone go by [api.AnnotationClaimedClass].
func StandingOf(s *binding.Scope, svc *topology.Service) Standing {
	claimed := svc.Annotations[api.AnnotationClaimedClass]
	switch {
	case !s.Serves(svc.Namespace):
		return Sibling
	case !splitByClass(s) || s.ServesClass(claimed):
		return Ours
	case isPodgates(s, claimed):
		return Sibling
	case Claim(s) == "":
		return Ours
	}
	return Unclaimed
}

// Claim returns the class under which this installation takes Services, or "" if it needs none. The class
// exists, or else another installation would take the claim for an abandoned one.
func Claim(s *binding.Scope) string {
	for _, name := range s.Classes {
		if splitByClass(s) && isPodgates(s, name) {
			return name
		}
	}
	return ""
}

func splitByClass(s *binding.Scope) bool {
	return len(s.Classes) > 0 && (s.Namespaces == nil || s.Namespaces.Empty())
}

func isPodgates(s *binding.Scope, name string) bool {
	class := s.Store.Classes.Get("", name)
	return class != nil && class.Controller == api.IngressController
}
