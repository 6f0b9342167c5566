package tgb

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
)

// expected returns the bindings that LBC makes for a Service, by its rules. There are none outside companion mode.
func (s *Source) expected(svc *topology.Service) (all []binding.Expected) {
	if !s.Companion {
		return nil
	}
	for _, ing := range s.Store.IngressesOf(svc.Key()) {
		if ing.Deleting() || !ServedByLBC(s.Scope, ing) {
			continue
		}
		// The default is an LBC setting that podgate cannot see, but instance mode needs a node port.
		mode := cmp.Or(svc.Annotations[topology.LBCTargetType], ing.Annotations[topology.LBCTargetType])
		for _, backend := range ing.Backends {
			if port, found := svc.Port(backend.Port); found && backend.Service == svc.Name {
				all = append(all, binding.Expected{By: "ingress/" + ing.Name, Port: port, Instance: isInstanceMode(mode, port)})
			}
		}
	}
	return append(all, expectedOfService(svc)...)
}

func isInstanceMode(mode string, port topology.ServicePort) bool {
	return mode == "instance" || mode == "" && port.NodePort != 0
}

// ServedByLBC reports whether an Ingress has a class of LBC's.
func ServedByLBC(s *binding.Scope, ing *topology.Ingress) bool {
	if class := s.Store.Classes.Get("", ing.ClassName); class != nil {
		return class.Controller == topology.LBCIngressController
	}
	return ing.ClassName == "alb"
}

func expectedOfService(svc *topology.Service) (all []binding.Expected) {
	kind, mode := svc.Annotations[topology.LBCServiceType], svc.Annotations[topology.LBCServiceTargetType]
	if kind == "nlb-ip" {
		kind, mode = "external", "ip"
	}
	byLBC := svc.LoadBalancerClass == topology.LBCLoadBalancerClass || svc.LoadBalancerClass == "" && kind == "external" && mode != ""
	if svc.Type != corev1.ServiceTypeLoadBalancer || !byLBC || svc.Deleting() {
		return nil
	}
	for _, port := range svc.Ports {
		all = append(all, binding.Expected{By: "service/" + svc.Name, Port: port, Instance: isInstanceMode(mode, port), Network: true})
	}
	return all
}
