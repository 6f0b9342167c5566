// Package informer fills a [topology.Store] from the API server, once or by watching.
//
// Objects are trimmed as a list streams in, or page by page, so that memory follows the trimmed size of the
// cluster and never holds a whole pod list.
package informer

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/podgate/podgate/internal/kube/topology"
)

// +kubebuilder:rbac:groups="",resources=namespaces;nodes;pods;services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingressclasses;ingresses,verbs=list;watch
// +kubebuilder:rbac:groups=elbv2.k8s.aws,resources=ingressclassparams;targetgroupbindings,verbs=list;watch

// Options say what to read. The clients' transport needs [LimitPages].
type Options struct {
	Client kubernetes.Interface
	// Dynamic, if set, reads TargetGroupBindings and IngressClassParams. Their CRDs need not exist.
	Dynamic dynamic.Interface
	Nodes   bool
	// Namespace limits the namespaced kinds to one namespace.
	Namespace string
}

// Informer feeds one Store.
type Informer struct{ feeds []feed }

// feed is one kind.
type feed interface {
	join(*topology.Store)
	load(context.Context) error
	run(context.Context)
	// listedSince reports whether the table is as new as a list that began at that time or later. If
	// check is set and that is not known, such a list is made.
	listedSince(t time.Time, check bool) bool
}

// New returns an Informer that has read nothing yet.
func New(store *topology.Store, o Options) *Informer {
	core, networking := o.Client.CoreV1(), o.Client.NetworkingV1()
	i := &Informer{feeds: []feed{
		newKind("namespaces", core.Namespaces(), store.Namespaces, topology.TrimNamespace),
		newKind("ingressclasses", networking.IngressClasses(), store.Classes, topology.TrimIngressClass),
		newKind("ingresses", networking.Ingresses(o.Namespace), store.Ingresses, topology.TrimIngress),
		newKind("services", core.Services(o.Namespace), store.Services, topology.TrimService),
		newKind("endpointslices", o.Client.DiscoveryV1().EndpointSlices(o.Namespace), store.Slices, topology.TrimSlice),
		newKind("pods", core.Pods(o.Namespace), store.Pods, topology.TrimPod),
	}}
	if o.Dynamic != nil {
		bindings := optional{o.Dynamic.Resource(topology.BindingResource).Namespace(o.Namespace)}
		i.feeds = append(i.feeds, newKind("targetgroupbindings", bindings, store.Bindings, topology.TrimBinding))
		params := optional{o.Dynamic.Resource(topology.ClassParamsResource)}
		i.feeds = append(i.feeds, newKind("ingressclassparams", params, store.ClassParams, topology.TrimClassParams))
	}
	if o.Nodes {
		i.feeds = append(i.feeds, newKind("nodes", core.Nodes(), store.Nodes, topology.TrimNode))
	}
	return i.join(store)
}

func (i *Informer) join(store *topology.Store) *Informer {
	for _, f := range i.feeds {
		f.join(store)
	}
	return i
}

// Load lists each kind once. It goes on after a failure, and returns each kind's error, since a
// user may be allowed to read only some kinds.
func (i *Informer) Load(ctx context.Context) (errs []error) {
	for _, f := range i.feeds {
		if err := f.load(ctx); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Run keeps the Store current until ctx ends.
func (i *Informer) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, f := range i.feeds {
		wg.Go(func() { f.run(ctx) })
	}
	wg.Wait()
}

// Synced reports whether every kind has been listed.
func (i *Informer) Synced() bool { return i.all(time.Time{}, false) }

// AwaitSynced waits until Synced, or until ctx ends.
func (i *Informer) AwaitSynced(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return i.Synced(), nil })
}

// FreshSince reports whether the Store has everything that happened before the given time. If that
// is not certain, it starts to find out and returns false. It does not block.
func (i *Informer) FreshSince(t time.Time) bool { return i.all(t, true) }

func (i *Informer) all(t time.Time, check bool) bool {
	all := true
	for _, f := range i.feeds {
		all = f.listedSince(t, check) && all
	}
	return all
}
