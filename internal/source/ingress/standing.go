package ingress

import (
	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// Standing is how an Ingress relates to this installation.
type Standing int

const (
	// Foreign is another controller's.
	Foreign Standing = iota
	// Ours is served here.
	Ours
	// Orphaned was served here until its IngressClass was deleted, as by an uninstall. Its targets stay.
	Orphaned
	// Sibling is another podgate installation's.
	Sibling
)

// StandingOf classifies an Ingress.
func StandingOf(s *binding.Scope, ing *topology.Ingress) Standing {
	class, claimed := s.Store.Classes.Get("", ing.ClassName), ing.Annotations[api.AnnotationClaimedClass]
	switch {
	case class != nil && class.Controller != api.IngressController, class == nil && (claimed == "" || claimed != ing.ClassName):
		return Foreign
	case !s.ServesClass(ing.ClassName) || !s.Serves(ing.Namespace):
		return Sibling
	case class == nil:
		return Orphaned
	}
	return Ours
}

// Misclassed reports whether an Ingress names target groups although it is another controller's.
func Misclassed(s *binding.Scope, ing *topology.Ingress) bool {
	_, annotated := ing.Annotations[api.AnnotationTargetGroups]
	return annotated && !ing.Deleting() && StandingOf(s, ing) == Foreign && s.Serves(ing.Namespace)
}
