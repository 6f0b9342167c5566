// Package apptest runs the leader's controllers with no API server, so that tests can use virtual time.
package apptest

import (
	"context"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/podgate/podgate/internal/app"
)

// elected is the part of a manager that controllers use, after it has won the election.
type elected struct {
	manager.Manager
	start func(manager.Runnable)
}

func (m elected) Add(r manager.Runnable) error { m.start(r); return nil }

func (elected) GetLogger() logr.Logger { return logr.Discard() }

func (elected) GetControllerOptions() config.Controller { return config.Controller{} }

// Lead runs the controllers until ctx ends.
func Lead(ctx context.Context, o *app.Options, w *app.World) error {
	return Run(ctx, func(mgr manager.Manager) error { return app.Lead(ctx, mgr, o, w) })
}

// Run runs what setup adds to a manager, until ctx ends.
func Run(ctx context.Context, setup func(manager.Manager) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	mgr := elected{start: func(r manager.Runnable) { tasks.Go(func() error { return r.Start(ctx) }) }}
	tasks.Go(func() error { return setup(mgr) })
	return tasks.Wait()
}
