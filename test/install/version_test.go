package install

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/labtest"
)

// `make test-versions` runs the tests of this file on the oldest supported versions too.

func canSleep(e *labtest.Env) bool {
	return version.MustParseGeneric(must(e.Clientset.Discovery().ServerVersion()).GitVersion).AtLeast(version.MajorMinor(1, 30))
}

type warnings struct{ strings.Builder }

func (w *warnings) HandleWarningHeader(_ int, _, text string) { fmt.Fprintln(w, text) }

func TestVersionRollout(t *testing.T) {
	e := labtest.New(t)
	config, warned := rest.CopyConfig(e.Config), &warnings{}
	config.WarningHandler = warned
	pod := must(kubernetes.NewForConfigOrDie(config).CoreV1().Pods(e.NS).
		Create(e.Ctx, lab.Pod(e.NS, "trial", lab.Annotate("podgate.io/drain", "false")), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	if !lab.HasGate(pod, lab.Gate) || (lab.Hold(pod) > 0) != canSleep(e) || (warned.Len() == 0) != canSleep(e) {
		t.Errorf("want the gate, and either the hold or a warning; have %v, a hold of %d s and %q", pod.Spec.ReadinessGates, lab.Hold(pod), warned)
	}

	app := e.Deploy("web", 2)
	e.AwaitServing(app)
	result := e.RolloutUnderLoad(app)
	t.Logf("%d of %d requests failed. %s", result.Failed, result.Sent, warned)
	for _, pod := range e.AwaitPods("web", 2) {
		e.AwaitOpen(pod, "TargetHealthy")
	}
	e.NoFailures(result) // Where there is no sleep action, the drain takes every pod.
}

func TestVersionChart(t *testing.T) {
	i := newInstallation(t)
	if notes := i.helmApply("drain: {enabled: false}"); strings.Contains(notes, "no hold") == canSleep(i.Env) {
		t.Errorf("want a warning just where there is no sleep action:\n%s", notes)
	}
	i.helmApply("")
	i.start()
}
