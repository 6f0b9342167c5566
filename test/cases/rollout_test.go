package cases_test

import (
	"slices"
	"testing"
	"time"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
)

// A rollout under load drops no request, reads Kubernetes only by watch, and touches no other group.
func TestRolloutDropsNoRequest(t *testing.T) {
	e := newEnv(t)
	other := e.Deploy("other", 1)
	app, _ := e.serve("web", 2)
	e.AwaitServing(other)

	began := time.Now()
	e.NoFailures(e.RolloutUnderLoad(app))

	kube := e.KubeCalls(began)
	if len(kube.Reads) > 0 || len(kube.Writes) == 0 {
		t.Errorf("want writes and no read, have %d writes and the reads %v", len(kube.Writes), kube.Reads)
	}
	e.wantNone("call for the other group", e.calls(other.Group, began))
	e.awaitMetric(0, "podgate_hold_overruns_total")
	e.awaitMetric(0, drainsStarted)
	e.wantWarnings(e.ingress("web"), 0)
}

// The same rollout in a namespace that has not opted in drops some, so the test above can fail.
func TestRolloutWithoutTheLabelDropsRequests(t *testing.T) {
	e := newEnv(t).in("plain", nil)
	app, _ := e.serve("web", 2)
	if result := e.RolloutUnderLoad(app); result.Failed == 0 {
		t.Fatalf("want failed requests: %s", result)
	}
}

// With nothing changing, podgate calls nobody, however often it replays its cache.
func TestIdleMakesNoCall(t *testing.T) {
	e := newEnv(t, labtest.Flags("--sync-period=1s"))
	e.serve("web", 2)
	began := time.Now()
	e.Must(lab.Sleep(e.Ctx, 2*glance))
	e.wantNone("AWS call", e.Podgate.AWSCalls(began))
	if kube := e.KubeCalls(began); len(kube.Reads)+len(kube.Writes) > 0 {
		t.Errorf("want no request, have %v", slices.Concat(kube.Reads, kube.Writes))
	}
}

// Drift checks that find nothing amiss only read, and no more often than asked.
func TestIdleDriftChecksOnlyRead(t *testing.T) {
	const interval = 2 * time.Second
	e := newEnv(t, labtest.Flags("--drift-interval="+interval.String()))
	app, _ := e.serve("web", 1)
	began := time.Now()
	e.awaitReads(app.Group, 3)
	e.wantNone("write", slices.DeleteFunc(e.Podgate.AWSCalls(began), func(c elbsim.Call) bool { return !c.IsWrite() }))
	if took := time.Since(began); took < interval {
		t.Errorf("three checks took only %s", took)
	}
}

// Creating, editing and deleting one Ingress makes no call for another's group.
func TestChangeToOneIngressSparesOtherGroups(t *testing.T) {
	e := newEnv(t)
	other, _ := e.serve("other", 1)
	began := time.Now()

	first, second := e.expose("web"), e.NewGroup("second")
	pod := e.healthyPod("web")
	e.rebind("web", second)
	e.awaitTargets(second, pod)
	e.Delete(e.ingress("web"))
	e.awaitCleaned(first)
	e.awaitCleaned(second)

	e.wantNone("call for the other group", e.calls(other.Group, began))
}
