package managed

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed/group"
)

// backend is where a route leads.
type backend struct {
	topology.Backend
	// number is that of the Service's port, if it exists.
	number string
	// spec is nil when the backend cannot have a group; its Ingress has been told why.
	spec *group.Spec
	// names are those of the spec, by load balancer.
	names map[string]string
}

// groupName is empty for a backend with no group.
func (b *backend) groupName(cluster, balancer string) string {
	if b.spec != nil && b.names[balancer] == "" {
		b.names[balancer] = b.spec.Name(cluster, balancer)
	}
	return b.names[balancer]
}

// backendReader lists the pods of a namespace once for a whole pass.
type backendReader struct {
	scope *binding.Scope
	pods  map[string][]*topology.Pod
}

func (r *backendReader) read(ing *ingress, name topology.Backend) *backend {
	b := &backend{Backend: name, names: map[string]string{}}
	refuse := func(reason api.Reason, format string, args ...any) *backend {
		ing.add(problem{backend: b, reason: reason, message: fmt.Sprintf(format, args...)})
		return b
	}
	if name.Service == "" {
		return refuse(api.ReasonUnsupportedBackend, "a backend is not a Service, so it gets no target group")
	}
	svc, port, missing := r.scope.FindBackend(ing.Namespace, name)
	if missing != nil {
		return refuse(missing.Reason, "%s", missing.Message)
	}
	b.number = strconv.Itoa(int(port.Port))
	settings, err := api.ParseBackendSettings(svc.Annotations, ing.Annotations, ing.class.Annotations)
	if err != nil {
		return refuse(api.ReasonInvalidAnnotation, "backend %s is left as it is: %v. Correct it on the Service or the Ingress", name, err)
	}
	if settings.TargetType == api.TargetInstance && !r.scope.Nodes {
		return refuse(api.ReasonUnsupportedBackend, "backend %s has target type instance: use ip, or run podgate with --node-targets", name)
	}
	if settings.TargetType == api.TargetInstance && port.NodePort == 0 {
		return refuse(api.ReasonUnsupportedBackend, "backend %s has no node port, which target type instance needs: set the Service's type to NodePort", name)
	}
	b.spec = new(group.New(ing.ClassName, svc, port, r.podsOf(svc), settings))
	return b
}

// podsOf returns the pods of a Service, oldest first.
func (r *backendReader) podsOf(svc *topology.Service) (pods []*topology.Pod) {
	all, listed := r.pods[svc.Namespace]
	if !listed {
		all = r.scope.Store.Pods.In(svc.Namespace)
		slices.SortStableFunc(all, func(a, b *topology.Pod) int { return a.Created.Compare(b.Created) })
		r.pods[svc.Namespace] = all
	}
	for _, pod := range all {
		if !pod.Finished && r.scope.Store.Has(svc, pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}
