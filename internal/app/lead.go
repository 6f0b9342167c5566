package app

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/podgate/podgate/controllers/companion"
	"github.com/podgate/podgate/controllers/ingress"
	"github.com/podgate/podgate/controllers/node"
	"github.com/podgate/podgate/controllers/pod"
	"github.com/podgate/podgate/internal/aws/account"
	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/claimant"
	"github.com/podgate/podgate/internal/gate"
	"github.com/podgate/podgate/internal/kube/event"
	"github.com/podgate/podgate/internal/kube/ledger"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/metrics"
	"github.com/podgate/podgate/internal/queue"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// World is everything outside the controllers.
type World struct {
	// Store must have synced. FreshSince is the method of the informer that feeds it.
	Store      *topology.Store
	FreshSince func(time.Time) bool

	Pods       func(namespace string) gate.Pods
	Ingresses  func(namespace string) ingress.Ingresses
	ConfigMaps ledger.ConfigMaps
	// Dynamic is used in companion mode only.
	Dynamic dynamic.Interface

	Routes account.Routes
	// AWS is for the clients that only managed mode needs.
	AWS aws.Config

	Events  *event.Recorder
	Metrics *metrics.Metrics
}

// term is the controllers of one leader.
type term struct {
	*World
	opts *Options
	log  logr.Logger
	// fresh reports whether the cache has all that happened before the election.
	fresh func() bool

	resolver   *binding.Resolver
	accounts   *account.Set
	watcher    *pod.Watcher
	gates      *pod.Gates
	departures *pod.Departures
	ingresses  *ingress.Controller
	companions *companion.Controller
	nodes      *node.Controller
}

// Lead runs the controllers until ctx ends. One process at a time may lead an installation, and a
// Store serves one call.
func Lead(ctx context.Context, o *Options, w *World) error {
	elected := time.Now()
	t := &term{World: w, opts: o, log: logr.FromContextOrDiscard(ctx), fresh: func() bool { return w.FreshSince(elected) }}
	book := ledger.New(w.ConfigMaps)
	records := t.load(ctx, book)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The process is shutting down.
	}
	t.build(book)
	provision := t.provision()
	t.restore(records)
	t.watcher.Start()
	pod.WarnOfBadSettings(&t.resolver.Scope, w.Events)
	t.log.Info("Leading", "groups", len(records))

	tasks, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context) error{t.runAccounts, t.gates.Run, t.ingresses.Run, t.companions.Run, t.runNodes, provision, t.replay} {
		tasks.Go(func() error { return run(ctx) })
	}
	return tasks.Wait()
}

// load does not give up: without the ledger, nothing is known to be ours.
func (t *term) load(ctx context.Context, book *ledger.Ledger) (records []targetgroup.Record) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		var err error
		if records, err = book.Load(ctx); err != nil {
			t.log.Error(err, "Cannot start without the ledger", "namespace", t.opts.Namespace)
		}
		return err == nil, nil
	})
	return records
}

func (t *term) build(book targetgroup.Ledger) {
	t.resolver = &binding.Resolver{Scope: binding.Scope{Store: t.Store, Policy: t.opts.Policy}}
	t.watcher = &pod.Watcher{Resolver: t.resolver, Sync: t.sync, Judge: func(key topology.Key) { t.gates.Add(key) }}
	t.accounts = account.NewSet(account.Options{
		Routes: t.Routes, Ledger: book, DriftInterval: t.opts.DriftInterval, Logger: t.log,
		Fate:   func(u targetgroup.Unclaimed) targetgroup.Fate { return t.resolver.Fate(u, t.fresh) },
		Notify: t.notify, Changed: t.watcher.PlanChanged,
	})
	t.resolver.Groups, t.resolver.Untracked = t.accounts, t.watcher.JudgePodsOf
	t.departures = pod.NewDepartures(t.Store, t.Events, t.Metrics)
	t.gates = pod.NewGates(pod.Options{
		Resolver: t.resolver, Targets: t.accounts, Client: t.Pods, Events: t.Events, Metrics: t.Metrics,
		Queue: queue.Options{Workers: t.opts.ConcurrentSyncs, Logger: t.log},
	})
	syncer := &claimant.Syncer{Resolver: t.resolver, Accounts: t.accounts, Events: t.Events, Metrics: t.Metrics}
	t.nodes = node.New(t.resolver, t.accounts)
	t.ingresses = ingress.New(ingress.Options{Syncer: syncer, Client: t.Ingresses, Nodes: t.nodes, Queue: t.queue()})
	t.companions = companion.New(companion.Options{Syncer: syncer, Client: t.Dynamic, Queue: t.queue()})
}

func (t *term) queue() queue.Options {
	return queue.Options{Workers: t.opts.ConcurrentSyncs, MinInterval: t.opts.MinSyncInterval, Logger: t.log}
}

// restore queues the ledger's claimants too, so that one deleted while nobody led is cleaned up.
func (t *term) restore(records []targetgroup.Record) {
	for _, r := range records {
		t.accounts.Restore(r)
		for _, name := range r.Claimants {
			source := binding.ParseSource(name)
			if source.Kind == binding.KindNodes {
				t.nodes.Restore(source.Key)
			}
			t.ingresses.Backlog(source.Key)
		}
	}
}

func (t *term) runAccounts(ctx context.Context) error {
	t.accounts.Run(ctx)
	return nil
}

func (t *term) runNodes(ctx context.Context) error {
	if !t.opts.Nodes {
		return nil
	}
	return t.nodes.Run(ctx, t.queue())
}

func (t *term) replay(ctx context.Context) error {
	wait.JitterUntilWithContext(ctx, func(context.Context) {
		t.watcher.Replay()
		t.ingresses.Replay()
		t.companions.Replay()
	}, t.opts.SyncPeriod, 0.1, true)
	return nil
}
