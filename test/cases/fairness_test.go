package cases_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/controlplane"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// Writes to one namespace's pods hang. Another's gate opens before they have all had their turn.
func TestHangingWritesHoldUpNoOtherNamespace(t *testing.T) {
	const stuck = 12
	e := newEnv(t, labtest.Flags("--concurrent-syncs=1"))
	e.expose("web")
	bad := e.in("bad", lab.OptedIn())
	held, _ := e.latch()
	var tried atomic.Int32
	e.interceptWrites("pods/status", func(object string) bool {
		if strings.Contains(object, bad.NS) {
			tried.Add(1)
			<-held
		}
		return true
	})
	bad.Create(lab.Deployment(bad.NS, "stuck", stuck))
	for _, pod := range bad.AwaitPods("stuck", stuck) {
		bad.AwaitCondition(pod, corev1.ContainersReady, corev1.ConditionTrue)
	}
	e.healthyPod("web")
	if n := tried.Load(); n >= stuck {
		t.Errorf("the gate opened only after %d hanging writes", n)
	}
}

// One namespace has many bindings to wake. Another's wake does not queue behind them all.
func TestWakesAreSharedAmongNamespaces(t *testing.T) {
	const many = 60
	e := newEnv(t, labtest.Flags("--companion"), labtest.Stopped())
	e.Must(lbc.InstallCRD(e.Ctx, e.ControlPlane))
	e.start()
	e.exposeByLBC("web")
	pod := e.pod("web", lab.Unready())
	busy := e.in("busy", lab.OptedIn())
	group := busy.exposeByLBC("flood")
	for i := range many - 1 {
		binding := lbc.Binding(busy.NS, "flood", group)
		binding.SetName(fmt.Sprint("flood", i))
		e.Create(binding)
	}
	busy.pod("flood")
	e.await("the flood to be under way", func() bool { return len(e.wakes()) >= 18 })

	e.Must(e.Nodes.SetReady(pod, true))
	turn := -1
	e.await("a wake for the pod", func() bool {
		turn = slices.IndexFunc(e.wakes(), func(r controlplane.Request) bool { return r.Object.Namespace == e.NS })
		return turn >= 0
	})
	if turn >= many {
		t.Errorf("it came after %d wakes for the other namespace", turn)
	}
}
