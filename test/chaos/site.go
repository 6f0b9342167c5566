package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/traffic"
)

const overrunsMetric = "podgate_hold_overruns_total"

// site is an installation of podgate with two replicas, and apps that serve under load.
type site struct {
	*lab.Lab
	podgate *lab.Podgate
	apps    []lab.App
	loads   []*traffic.Generator
}

// newSite keeps the load on until ctx ends.
func newSite(ctx context.Context, l *lab.Lab, options lab.PodgateOptions, apps int, replicas int32) (*site, error) {
	s := &site{Lab: l}
	namespace, err := l.NewNamespace(ctx, "apps", lab.OptedIn())
	if err != nil {
		return nil, err
	}
	options.Replicas = 2
	if s.podgate, err = l.StartPodgate(ctx, options); err != nil {
		return nil, err
	}
	for i := range apps {
		app, err := l.Deploy(ctx, namespace, fmt.Sprint("app-", i), replicas)
		if err != nil {
			return nil, err
		}
		s.apps = append(s.apps, app)
	}
	if err := l.AwaitServing(ctx, s.apps...); err != nil {
		return nil, err
	}
	for _, app := range s.apps {
		load, err := l.Load(ctx, app.Group)
		if err != nil {
			return nil, err
		}
		s.loads = append(s.loads, load)
	}
	return s, nil
}

// traffic adds up the apps' requests so far.
func (s *site) traffic() (sum traffic.Result) {
	for _, load := range s.loads {
		r := load.Counts()
		sum.Sent, sum.Failed = sum.Sent+r.Sent, sum.Failed+r.Failed
		sum.Failures = append(sum.Failures, r.Failures[:min(2, len(r.Failures))]...)
	}
	return sum
}

func (s *site) saveLogs(dir, name string) error {
	var errs []error
	for i, r := range s.podgate.Replicas {
		errs = append(errs, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-replica-%d.log", name, i)), []byte(r.Process().Log()), 0o600))
	}
	var calls []byte
	for _, c := range s.AWS.Calls() {
		calls = fmt.Appendln(calls, c.Time.Format("15:04:05.000"), c.Action, c.ARNs, c.Targets, c.Code)
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(dir, name+"-aws.log"), calls, 0o600))...)
}
