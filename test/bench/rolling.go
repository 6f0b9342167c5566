package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/podgate/podgate/test/bench/report"
	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
)

// refill lets the token buckets fill, and the set-up's last calls end, before a measurement.
const refill = 6 * time.Second

// rolling is a scenario in which every app rolls at once, under load.
type rolling struct {
	apps, replicas int
	// podsFirst creates the first pods a second before their Service and binding.
	podsFirst bool
}

func (r rolling) measure(ctx context.Context, a *arena) (report.Figures, error) {
	if r.apps > 1 {
		r.apps = a.scaled(r.apps, 2)
	} else {
		r.replicas = a.scaled(r.replicas, 2)
	}
	pods, err := a.watchPods(ctx, a.namespace)
	if err != nil {
		return nil, err
	}
	apps := a.newApps(0, r.apps)
	if err := r.setUp(ctx, a, apps); err != nil {
		return nil, err
	}
	a.say("rolling")
	start := time.Now()
	figures, err := a.metered(start, func() (report.Figures, error) { return a.rollUnderLoad(ctx, apps) })
	lives, saveErr := a.lives(pods, apps)
	if err := errors.Join(err, saveErr); err != nil {
		return nil, err
	}
	figures[report.Drains] = count(lives, life.drained)
	maps.Copy(figures, lags(lives, start, a.AWS.Config().Latency/2))
	if r.podsFirst {
		figures[report.FirstUngated] = count(lives, func(l life) bool { return l.created.Before(start) && !l.gated })
	}
	return figures, nil
}

func (r rolling) setUp(ctx context.Context, a *arena, apps []lab.App) error {
	if err := a.start(ctx); err != nil {
		return err
	}
	deploy := a.deploy
	if r.podsFirst {
		deploy = a.deployPodsFirst
	}
	if err := deploy(ctx, apps, r.replicas); err != nil {
		return err
	}
	return lab.Sleep(ctx, refill)
}

func (a *arena) deployPodsFirst(ctx context.Context, apps []lab.App, replicas int) error {
	if err := a.createPods(ctx, apps, replicas); err != nil {
		return err
	}
	err := each(ctx, apps, func(ctx context.Context, app lab.App) error {
		err := lab.Eventually(ctx, func() error {
			pods, err := a.Pods(ctx, app.Namespace, app.Name)
			if err == nil && len(pods) < replicas {
				err = fmt.Errorf("%s has %d of %d pods", app.Name, len(pods), replicas)
			}
			return err
		})
		return errors.Join(err, lab.Sleep(ctx, time.Second), a.bind(ctx, app))
	})
	if err != nil {
		return err
	}
	return a.AwaitServing(ctx, apps...)
}

// rollUnderLoad keeps the load on every group until the last old target of all has left.
func (a *arena) rollUnderLoad(ctx context.Context, apps []lab.App) (report.Figures, error) {
	return a.underLoad(ctx, apps, lab.Rate, func() error {
		if err := a.roll(ctx, apps); err != nil {
			return err
		}
		return a.AwaitSettled(ctx, apps...)
	})
}

func (a *arena) roll(ctx context.Context, apps []lab.App) error {
	return each(ctx, apps, func(ctx context.Context, app lab.App) error { return a.Roll(ctx, app) })
}

// lives joins the pods' stories with their targets', and saves them.
func (a *arena) lives(pods *timeline, apps []lab.App) ([]life, error) {
	var stays []elbsim.Registration
	for _, app := range apps {
		stays = append(stays, a.AWS.History(app.Group)...)
	}
	lives := pods.with(stays)
	return lives, a.save("pods.log", describe(lives))
}

// lags are the figures of the rollout that began at start. It ends when its last old pod is deleted.
// transit is the time from a call's arrival to its effect.
func lags(lives []life, start time.Time, transit time.Duration) report.Figures {
	var gate, deregister []float64
	figures := report.Figures{
		report.OpenedEarly: count(lives, life.openedEarly),
		report.Ungated:     count(lives, func(l life) bool { return l.created.After(start) && !l.gated }),
	}
	for _, l := range lives {
		if l.opened.After(start) && !l.openedEarly() {
			gate = append(gate, l.opened.Sub(l.stay.HealthyAt).Seconds())
		}
		if l.deleted.After(start) {
			figures[report.Duration] = max(figures[report.Duration], l.deleted.Sub(start).Seconds())
			deregister = append(deregister, max(0, (l.stay.DeregisteredAt.Sub(l.deleted)-transit).Seconds()))
		}
	}
	for figure, samples := range map[report.Figure][]float64{report.GateLag: gate, report.DeregisterLag: deregister} {
		if len(samples) > 0 {
			figures[figure] = report.Quantile(samples, 0.95)
		}
	}
	return figures
}

// metered adds the measured controller's calls and CPU time during work to work's figures.
func (a *arena) metered(start time.Time, work func() (report.Figures, error)) (report.Figures, error) {
	before, err := a.process().Usage()
	if err != nil {
		return nil, err
	}
	figures, err := work()
	if err != nil {
		return nil, err
	}
	after, usageErr := a.process().Usage()
	kube, auditErr := a.kubeCalls(start)
	aws := a.awsCalls(start)
	figures[report.CPU] = (after.CPU - before.CPU).Seconds()
	figures[report.KubeReads], figures[report.KubeWrites] = float64(len(kube.Reads)), float64(len(kube.Writes))
	figures[report.AWSCalls] = float64(len(aws))
	figures[report.Throttled] = 100 * count(aws, elbsim.Call.Throttled) / max(1, float64(len(aws)))
	if a.who.name == report.Companion {
		figures[report.AWSWrites] = count(a.awsCalls(time.Time{}), elbsim.Call.IsWrite)
	}
	return figures, errors.Join(usageErr, auditErr)
}
