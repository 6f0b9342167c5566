package cli_test

import (
	"os/exec"
	"testing"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
	"github.com/podgate/podgate/test/lab/tool"
)

func kubectl(e *labtest.Env, args ...string) {
	e.T.Helper()
	path, err := tool.Path("kubectl")
	e.Must(err)
	cmd := exec.CommandContext(e.Ctx, path, append([]string{"-n", e.NS}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + e.Kubeconfig, "HOME=" + e.Dir}
	e.Must(finish(e.T, cmd).want(0))
}

func example(t *testing.T, name string) string {
	t.Helper()
	readFile(t, "examples/"+name) // go test caches a result until a file that it has read changes.
	return repoFile(t, "examples/"+name)
}

func TestExamples(t *testing.T) {
	shared := labtest.New(t, labtest.Flags("--companion"))
	shared.StartLBC(lbc.StandInOptions{})
	const protected = "2/2 0 0 Healthy"

	t.Run("bound", func(t *testing.T) {
		e := within(t, shared, lab.OptedIn())
		e.NewGroup("shop-web")
		kubectl(e, "apply", "-f", example(t, "app.yaml"), "-f", example(t, "bound.yaml"))
		e.Must(admin(e).run("status", "--wait", "--timeout=80s").want(0, "web:80 shop-web "+protected))

		kubectl(e, "patch", "deployment", "web", "--patch-file", example(t, "strict.yaml"))
		e.Must(admin(e).run("status", "--wait", "--timeout=80s").want(0, protected))
		for _, pod := range e.AwaitPods("web", 2) {
			if lab.Hold(pod) != 45 {
				t.Errorf("after the wait, pod %s has a hold of %ds", pod.Name, lab.Hold(pod))
			}
		}
	})

	t.Run("companion", func(t *testing.T) {
		e := within(t, shared, lab.OptedIn())
		kubectl(e, "apply", "-f", example(t, "app.yaml"), "-f", example(t, "companion.yaml"))
		e.AwaitClosed(e.AwaitPods("web", 2)[0], "WaitingForBinding")
		e.Create(lbc.Binding(e.NS, "web", e.Lab.NewGroup("k8s-shop-web", nil)))
		e.Must(admin(e).run("status", "--wait", "--timeout=80s").want(0, "web:80 k8s-shop-web "+protected))
	})
}
