package model

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/record"

	"github.com/podgate/podgate/controllers/ingress"
	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/app"
	"github.com/podgate/podgate/internal/app/apptest"
	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/aws/throttle"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/test/lab/elbsim"
)

const (
	clusterName, clusterID   = "model", "this-cluster"
	boundClass, managedClass = "podgate", "managed"
)

// process is one leader: the real controllers, with a cache of their own.
type process struct {
	w       *world
	store   *topology.Store
	elected time.Time
	// electedAt is the cluster's version at that time.
	electedAt int
	cancel    context.CancelFunc
	dead      bool

	feeds        [kinds]feed
	staleUntil   [kinds]time.Time
	asked, fresh atomic.Bool
}

// sharedMetrics saves each process the cost of a registry.
var sharedMetrics = sync.OnceValue(func() *metrics.Metrics { return metrics.New(prometheus.NewRegistry()) })

// start elects a process whose cache is up to age old.
func (w *world) start(age time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{w: w, store: topology.NewStore(), elected: time.Now(), electedAt: w.version, cancel: cancel}
	w.process = p
	w.note("podgate starts")
	w.disturb(0)
	p.addFixtures()
	p.fill(age)
	p.fresh.Store(age == 0 && w.dice.IntN(2) == 0)

	o := app.Defaults()
	o.Cluster, o.Namespace, o.Companion = clusterName, "podgate-system", w.Companion
	o.DriftInterval, o.ConcurrentSyncs = w.Drift, 1+int(w.Seed%2)
	outside := &app.World{
		Store: p.store, FreshSince: p.freshSince,
		Pods:       func(namespace string) gate.Pods { return podClient{p, namespace} },
		Ingresses:  func(namespace string) ingress.Ingresses { return ingressClient{p, namespace} },
		ConfigMaps: ledgerClient{p}, Dynamic: dynamicClient{p: p},
		Routes: account.Routes{Region: elbsim.DefaultRegion, Accesses: []account.Access{{API: w.sim, Budget: throttle.New(o.Rates, nil)}}},
		Events: event.NewRecorder(&record.FakeRecorder{}), Metrics: sharedMetrics(),
	}
	w.running.Go(func() {
		if err := apptest.Lead(ctx, &o, outside); err != nil && ctx.Err() == nil {
			w.after(0, func() { w.fail(converges, "Lead returned: %v", err) })
		}
	})
}

// addFixtures adds the objects that no history changes.
func (p *process) addFixtures() {
	for _, name := range []string{home, away, "healthy", "wide", "denied", "missing"} {
		p.store.Namespaces.Put(&topology.Namespace{Meta: topology.Meta{Name: name}})
	}
	p.store.Namespaces.Put(&topology.Namespace{Meta: topology.Meta{Name: "kube-system", UID: clusterID}})
	p.store.Classes.Put(&topology.IngressClass{Meta: topology.Meta{Name: boundClass}, Controller: api.IngressController})
	p.store.Classes.Put(&topology.IngressClass{Meta: topology.Meta{Name: foreignClass}, Controller: "example.com/ingress"})
	if p.w.Managed {
		p.store.Classes.Put(&topology.IngressClass{
			Meta: topology.Meta{Name: managedClass}, Controller: api.IngressController,
			Annotations: map[string]string{"podgate.io/listeners": p.w.listener, "podgate.io/rule-priorities": "100-199", "podgate.io/hosts": "*=*"},
		})
	}
}

// kill is SIGKILL: nothing that the process does from now on has any effect.
func (p *process) kill() {
	p.dead = true
	p.cancel()
}

// outage is a death and what follows it.
type outage struct {
	// down is how long nobody leads, and age how old the successor's cache may be.
	down, age time.Duration
}

func (w *world) crash(o outage) {
	if w.process.dead {
		return
	}
	w.note("podgate dies")
	w.process.kill()
	w.disturb(o.down)
	w.after(o.down, func() { w.start(o.age) })
}
