// Demo rolls a Deployment under HTTP load twice, without and with podgate's namespace label, and
// counts the requests that fail. It needs no AWS account and no Docker: see package lab.
package main

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/traffic"
)

const replicas = 4

// act is one of the two rollouts.
type act struct {
	name, title string
	labels      map[string]string
	app         lab.App
	result      traffic.Result
}

func main() { lab.Main("demo", run) }

func run(ctx context.Context) error {
	fmt.Println("Building podgate and starting etcd, kube-apiserver and kube-controller-manager...")
	if _, err := lab.Binary(); err != nil {
		return err
	}
	l, err := lab.Start(ctx, elbsim.Reference())
	if err != nil {
		return err
	}
	defer l.Close()
	without := &act{name: "without", title: "Without the label"}
	with := &act{name: "with", title: "With " + lab.InjectLabel + "=enabled", labels: lab.OptedIn()}
	if err := prepare(ctx, l, without, with); err != nil {
		return err
	}
	for _, a := range []*act{without, with} {
		if err := a.roll(ctx, l); err != nil {
			return err
		}
	}
	fmt.Println()
	for _, a := range []*act{without, with} {
		fmt.Printf("%-32s %4d of %d requests failed\n", a.title+":", a.result.Failed, a.result.Sent)
	}
	if with.result.Sent == 0 || with.result.Failed > 0 {
		return fmt.Errorf("with podgate, %s", with.result)
	}
	return nil
}

func prepare(ctx context.Context, l *lab.Lab, acts ...*act) error {
	aws := l.AWS.Config()
	fmt.Printf("The load balancer is simulated: a target turns healthy %s to %s after it is registered,\n"+
		"and still gets requests for %s after it is deregistered. The app exits at once on SIGTERM.\n"+
		"Starting podgate with its default flags, and deploying the app in two namespaces...\n", aws.HealthyMin, aws.HealthyMax, aws.DeregisterLag)
	if _, err := l.StartPodgate(ctx, lab.PodgateOptions{WholeCluster: true, LeaderElect: true}); err != nil {
		return err
	}
	var apps []lab.App
	for _, a := range acts {
		namespace, err := l.NewNamespace(ctx, a.name, a.labels)
		if err != nil {
			return err
		}
		if a.app, err = l.Deploy(ctx, namespace, a.name, replicas); err != nil {
			return err
		}
		apps = append(apps, a.app)
	}
	return l.AwaitServing(ctx, apps...)
}

// roll keeps the load on until the last old target has stopped getting requests.
func (a *act) roll(ctx context.Context, l *lab.Lab) error {
	fmt.Printf("\n%s: rolling %d replicas under %d requests a second\n\n", a.title, replicas, lab.Rate)
	load, err := l.Load(ctx, a.app.Group)
	if err != nil {
		return err
	}
	showing, stop := context.WithCancel(ctx)
	var shown sync.WaitGroup
	shown.Go(func() { newView(os.Stdout, l, a.app, load).follow(showing) })
	err = l.Roll(ctx, a.app)
	if err == nil {
		err = l.AwaitSettled(ctx, a.app)
	}
	a.result = load.Stop()
	stop()
	shown.Wait()
	return err
}
