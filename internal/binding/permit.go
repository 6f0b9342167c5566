package binding

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/pkg/targetgroup"
)

func (r *Resolver) findBackend(b *Binding) (problem *Problem) {
	b.Service, b.Port, problem = r.FindBackend(b.Source.Namespace, b.Backend)
	return problem
}

// FindBackend returns a backend's Service and port, or why it has no pods to register.
func (s *Scope) FindBackend(namespace string, backend topology.Backend) (*topology.Service, topology.ServicePort, *Problem) {
	var none topology.ServicePort
	name := api.Quote(backend.Service)
	svc := s.Store.Services.Get(namespace, backend.Service)
	if svc == nil {
		return nil, none, Problemf(api.ReasonServiceNotFound, "Service %s does not exist in namespace %s: create it, or correct the backend", name, namespace)
	}
	if svc.Type == corev1.ServiceTypeExternalName {
		return nil, none, Problemf(api.ReasonUnsupportedBackend, "Service %s is an ExternalName, which has no pods to register: use a Service that selects pods", name)
	}
	port, found := svc.Port(backend.Port)
	if !found {
		var ports []topology.Backend
		for _, p := range svc.Ports {
			ports = append(ports, topology.Backend{Service: svc.Name, Port: strconv.Itoa(int(p.Port))})
		}
		return nil, none, Problemf(api.ReasonServicePortNotFound, "Service %s has no port %s: use one of %s", name, api.Quote(backend.Port), list(ports))
	}
	return svc, port, nil
}

// permit says why a binding to a known group may not be used, if anything does.
func (r *Resolver) permit(b *Binding) *Problem {
	if b.Observed() {
		return nil // Nothing is written, so no consent is needed.
	}
	name := GroupName(b.Group.Name)
	if problem := r.Consent(b.Group, b.Source.Namespace); problem != nil {
		return problem
	}
	switch {
	case b.Instance && !r.Nodes:
		return Problemf(api.ReasonUnsupportedBackend, "target group %s takes instances: use a group of type ip, or run podgate with --node-targets", name)
	case b.Instance && b.Port.NodePort == 0:
		return Problemf(api.ReasonUnsupportedBackend, "target group %s takes instances, and %s has no node port: make the Service a NodePort", name, b.Backend)
	case !b.Instance && b.Group.TargetType != types.TargetTypeEnumIp:
		return Problemf(api.ReasonUnsupportedBackend, "target group %s is of type %s: use a group of type ip", name, api.Quote(string(b.Group.TargetType)))
	}
	b.Exclusive = strings.TrimSpace(b.Group.Tags[api.TagExclusive]) == r.Cluster
	return nil
}

// Consent says why a namespace may not put targets in a group, if anything does.
func (p *Policy) Consent(g targetgroup.Group, namespace string) *Problem {
	if _, owned := g.Tags[api.TagLBCCluster]; owned {
		return Problemf(api.ReasonGroupOwnedByLBC,
			"target group %s belongs to AWS Load Balancer Controller, which removes targets that it did not register: use a group of your own, or companion mode", GroupName(g.Name))
	}
	key := api.TagAllowPrefix + p.Cluster
	value, tagged := g.Tags[key]
	allowed := strings.Fields(strings.ToLower(value))
	if slices.Contains(allowed, namespace) || !tagged && p.AllowUntagged {
		return nil
	}
	// The other namespaces on the tag are not this one's business.
	fix := "tag it " + key + "=" + namespace
	if len(allowed) > 0 {
		fix = "its tag " + key + " must also name " + namespace + ", after a space"
	}
	return Problemf(api.ReasonGroupNotAllowed, "target group %s does not allow namespace %s: %s", GroupName(g.Name), namespace, fix)
}
