//go:build e2e

package e2e

import (
	"context"
	"errors"
	"time"

	"github.com/podgate/podgate/test/lab"
)

const replicas = 3

// firstDeploy makes the pods before their Service and Ingress, and sends requests from the moment
// that Kubernetes calls the Deployment available.
func firstDeploy(w *world) {
	w.web = lab.App{Namespace: w.NS, Name: "web", Group: w.NewGroup("web")}
	w.Create(lab.Deployment(w.NS, "web", replicas, realApp))
	w.AwaitPods("web", replicas)
	w.Create(lab.Service(w.NS, "web"), lab.Ingress(w.NS, "web", "web"))
	w.Eventually(func() error { return w.RolledOut(w.Ctx, w.web) })
	w.lossless(w.web, func() {
		w.Consistently(time.Second, func() error { return w.Serving(w.Ctx, w.web) })
	})
	for _, pod := range w.AwaitPods("web", replicas) {
		w.Must(protected(pod))
		w.AwaitOpen(pod, "TargetHealthy")
	}
}

// rollout has podgate verify restart the app, and checks its answer with a load of the test's own.
// The probe runs meanwhile, from the installation's image.
func rollout(w *world) {
	probed := w.startVerify(w.NewGroup("spare"), "--probe --target-group spare -n "+w.NS)
	w.lossless(w.web, func() { w.startVerify(w.web.Group, restartArgs(w.NS, "web"))(0, "Passed") })
	probed(0, "Recommended hold")
}

func deleteLeader(w *world) {
	w.midRollout(func() {
		leader := w.awaitLeader("")
		w.Delete(leader)
		w.awaitLeader(leader.Name)
		w.AwaitGone(leader)
	})
}

func upgrade(w *world) {
	bundle, old := w.caBundle(), w.replicas()
	w.midRollout(func() {
		w.helmUpgrade("--set podAnnotations.revision=second")
		for i := range old {
			w.AwaitGone(&old[i])
		}
		w.awaitLeader("")
	})
	if w.caBundle() != bundle {
		w.T.Error("the upgrade changed the caBundle")
	}
}

// midRollout keeps web rolling, and pods being admitted, for as long as disturb takes. The webhook fails
// open, so a call that a stopping replica loses shows as a pod with no gate.
func (w *world) midRollout(disturb func()) {
	w.lossless(w.web, func() {
		w.Must(w.Roll(w.Ctx, w.web))
		ctx, stop := context.WithCancel(w.Ctx)
		defer stop()
		churned := make(chan error, 1)
		go func() { churned <- w.churn(ctx) }()
		disturb()
		stop()
		w.Must(<-churned)
	})
	for _, pod := range w.AwaitPods("web", replicas) {
		w.Must(protected(pod))
	}
	for _, pod := range w.replicas() {
		if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].RestartCount > 0 {
			w.T.Errorf("%s has restarted", pod.Name)
		}
	}
}

func (w *world) churn(ctx context.Context) (err error) {
	for err == nil && lab.Sleep(ctx, 25*time.Millisecond) == nil {
		if err = w.admit(); w.RolledOut(w.Ctx, w.web) == nil {
			err = errors.Join(err, w.Roll(w.Ctx, w.web))
		}
	}
	return err
}

func scaleDown(w *world) {
	w.lossless(w.web, func() { w.Must(w.Scale(w.Ctx, w.web, replicas-1)) })
}

func evict(w *world) {
	pod := w.AwaitPods("web", replicas-1)[0]
	w.lossless(w.web, func() {
		w.EvictAndWait(pod)
		w.AwaitPods("web", replicas-1)
	})
}
