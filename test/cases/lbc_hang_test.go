package cases_test

import (
	"fmt"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// Nothing shows that LBC hangs until a first pod has left. From then on the pods behind it wait, in
// other namespaces too, and those that podgate deregisters do not.
func TestWhileLBCHangsPodsWaitAndTheCommandsNameIt(t *testing.T) {
	e := newEnv(t, labtest.Flags("--companion"), labtest.Replicas(2), labtest.Stopped())
	controller := e.StartLBC(lbc.StandInOptions{})
	e.start()
	other := e.in("other", lab.OptedIn())
	web, api := e.serveByLBC("web", 4), other.serveByLBC("api", 3)
	bound, _ := e.serve("bound", 3)

	controller.Stop()
	e.Must(e.Scale(e.Ctx, web, 3))
	e.awaitStalled(true)
	e.AwaitPods("web", 3)

	for command, code := range map[string]int{"doctor": 2, "audit": 2, "explain deployment/web": 2, "status": -1} {
		out := e.CLI(append(strings.Fields(command), "-n", e.NS, "--controller-namespace", e.Podgate.Namespace,
			"--cluster-name", lab.ClusterName, "--companion", fmt.Sprint("--hold=", labtest.Hold))...)
		text := strings.Join(strings.Fields(out.Stdout), " ")
		if !strings.Contains(text, "AWS Load Balancer Controller has not deregistered") || strings.Contains(text, "podgate's deregistrations") {
			t.Errorf("%s does not put it down to LBC:\n%s%s", command, out.Stdout, out.Stderr)
		}
		if code >= 0 && out.Code != code {
			t.Errorf("%s exits with %d, want %d", command, out.Code, code)
		}
	}

	result := other.UnderLoad(api, func() {
		waiting := append(e.AwaitPods("web", 3), other.AwaitPods("api", 3)...)
		e.Must(e.Scale(e.Ctx, web, 2))
		e.Must(e.Scale(e.Ctx, api, 2))
		e.Must(e.Scale(e.Ctx, bound, 2))
		e.AwaitServing(bound)
		e.Consistently(2*labtest.Hold, func() error { return e.noneTerminates(waiting) })
		e.StartLBC(lbc.StandInOptions{})
	})
	e.NoFailures(result)
	e.AwaitServing(web)
	e.awaitStalled(false)
}

func (e env) serveByLBC(name string, replicas int32) lab.App {
	e.T.Helper()
	app := lab.App{Namespace: e.NS, Name: name, Group: e.exposeByLBC(name)}
	e.Create(lab.Deployment(e.NS, name, replicas))
	e.AwaitServing(app)
	return app
}

func (e env) awaitStalled(want bool) {
	e.T.Helper()
	e.await(fmt.Sprint("the Lease to say that stalled is ", want), func() bool {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: e.Podgate.Namespace, Name: "podgate"}}
		e.Get(lease)
		return (lease.Annotations["podgate.io/deregistration-stalled"] != "") == want
	})
}

func (e env) noneTerminates(pods []*corev1.Pod) error {
	for _, pod := range pods {
		if e.Get(pod); pod.DeletionTimestamp != nil {
			return fmt.Errorf("%s is terminating", pod.Name)
		}
	}
	return nil
}
