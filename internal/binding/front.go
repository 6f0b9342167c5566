package binding

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podgate/podgate/internal/kube/topology"
)

// Front is what is known to stand in front of a pod that is being created.
type Front struct {
	// Selected is set if any Service selects the pod, and Backend if that leads to a load balancer.
	Selected, Backend bool
	// Network is set if one of them is a Network Load Balancer.
	Network bool
}

// networkHostname is the form that AWS gives the DNS name of a Network Load Balancer.
var networkHostname = regexp.MustCompile(`\.elb\.[a-z0-9-]+\.amazonaws\.com(\.cn)?$`)

// Front looks a pod's labels up.
func (s *Scope) Front(namespace string, podLabels labels.Set) (f Front) {
	for _, svc := range s.Store.Selecting(namespace, podLabels) {
		f.Selected = true
		for _, ing := range s.Store.IngressesOf(svc.Key()) {
			if s.Standing(ing) != Foreign {
				f.Backend = true
				f.Network = f.Network || slices.ContainsFunc(ing.Hostnames, networkHostname.MatchString)
			}
		}
		for _, tgb := range s.Store.BindingsOf(svc.Key()) {
			f.Backend, f.Network = f.Backend || !tgb.Instance, f.Network || tgb.Network && !tgb.Instance
		}
		for _, promise := range s.Promises(svc) {
			f.Backend, f.Network = f.Backend || !promise.Instance, f.Network || promise.Network && !promise.Instance
		}
	}
	return f
}

// Promise is a Service port for which AWS Load Balancer Controller makes a TargetGroupBinding.
// On a first deploy that takes far longer than the pods do.
type Promise struct {
	// By is the Ingress or Service that asks for it, as kind/name.
	By                string
	Port              topology.ServicePort
	Instance, Network bool
}

// Promises returns those of a Service, whether kept yet or not. There are none outside companion mode.
func (s *Scope) Promises(svc *topology.Service) (promises []Promise) {
	if !s.Companion {
		return nil
	}
	for _, ing := range s.Store.IngressesOf(svc.Key()) {
		if !s.servedByLBC(ing) {
			continue
		}
		// The default is an LBC setting that podgate cannot see, but instance mode needs a node port.
		mode := cmp.Or(svc.Annotations[topology.LBCTargetType], ing.Annotations[topology.LBCTargetType])
		for _, backend := range ing.Backends {
			if port, found := svc.Port(backend.Port); found && backend.Service == svc.Name {
				promises = append(promises, Promise{By: "ingress/" + ing.Name, Port: port, Instance: isInstanceMode(mode, port)})
			}
		}
	}
	return append(promises, networkPromises(svc)...)
}

func isInstanceMode(mode string, port topology.ServicePort) bool {
	return mode == "instance" || mode == "" && port.NodePort != 0
}

func (s *Scope) servedByLBC(ing *topology.Ingress) bool {
	if class := s.Store.Classes.Get("", ing.ClassName); class != nil {
		return !ing.Deleting() && class.Controller == topology.LBCIngressController
	}
	return !ing.Deleting() && ing.ClassName == "alb"
}

func networkPromises(svc *topology.Service) (promises []Promise) {
	kind, mode := svc.Annotations[topology.LBCServiceType], svc.Annotations[topology.LBCServiceTargetType]
	if kind == "nlb-ip" {
		kind, mode = "external", "ip"
	}
	byLBC := svc.LoadBalancerClass == topology.LBCLoadBalancerClass || svc.LoadBalancerClass == "" && kind == "external" && mode != ""
	if svc.Type != corev1.ServiceTypeLoadBalancer || !byLBC || svc.Deleting() {
		return nil
	}
	for _, port := range svc.Ports {
		promises = append(promises, Promise{By: "service/" + svc.Name, Port: port, Instance: isInstanceMode(mode, port), Network: true})
	}
	return promises
}
