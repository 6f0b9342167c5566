package drain_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/binding/bindingtest"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
	tt "github.com/podgate/podgate/internal/kube/topology/topologytest"
	"github.com/podgate/podgate/internal/metrics"
	drainhook "github.com/podgate/podgate/webhooks/drain"
)

const statefulSetController = "system:serviceaccount:kube-system:statefulset-controller"

// unused stands for the calls that bare pods need none of.
type unused interface{ drain.Cluster }

// server is the API server and the cache, for apps of two bare pods that share one budget.
type server struct {
	unused
	*drainhook.Handler
	cache  tt.Cluster
	pods   map[string]*corev1.Pod
	budget policyv1.PodDisruptionBudget
	calls  int
	// besideLBC has later apps bound by a TargetGroupBinding.
	besideLBC bool
	// deleteErr fails a delete, and patchErr a patch that is no dry run.
	deleteErr, patchErr error
	stopping            chan struct{}
}

func newServer() *server {
	s := &server{cache: tt.New(), pods: map[string]*corev1.Pod{}, stopping: make(chan struct{})}
	s.budget.Spec.Selector, s.budget.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 1
	s.Handler = drainhook.New(drainhook.Options{
		Sources: bindingtest.Registry(s.cache), Synced: func() bool { return true }, Cluster: s, Outlook: &drain.Outlook{}, Metrics: metrics.New(prometheus.NewRegistry()),
		Holds: drain.Holds{Hold: 30 * time.Second}, Timeout: 10 * time.Minute, WriteRate: 4, Stopping: s.stopping,
	})
	return s
}

// app returns the first of its two pods.
func (s *server) app(name string, sleep int64) *corev1.Pod { return s.appOf(2, name, sleep) }

func (s *server) appOf(replicas int, name string, sleep int64) *corev1.Pod {
	var pods []*topology.Pod
	for i := range replicas {
		pods = append(pods, s.cache.Pod(fmt.Sprint(name, "-", i), fmt.Sprint("10.0.", i/250, ".", i%250+1), func(p *corev1.Pod) {
			p.Spec.Containers = []corev1.Container{{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: sleep}}}}}
			p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue},
				corev1.PodCondition{Type: api.Gate, Status: corev1.ConditionTrue, Reason: string(api.ReasonTargetHealthy)})
			s.pods[p.Name] = p
		}))
	}
	s.cache.Service(name)
	s.cache.Slice(name, pods)
	if s.besideLBC {
		s.cache.Binding(name, name, "")
	} else {
		s.cache.Ingress(name, name+":80", name)
	}
	return s.pods[name+"-0"]
}

func (s *server) Pod(_ context.Context, key topology.Key) (*corev1.Pod, error) {
	s.calls++
	return s.pods[key.Name], nil
}

func (s *server) Node(context.Context, string) (*corev1.Node, error) { return &corev1.Node{}, nil }

func (s *server) DeletePod(context.Context, topology.Key, metav1.DeleteOptions) error {
	s.calls++
	return s.deleteErr
}

func (s *server) PatchPod(_ context.Context, key topology.Key, patch []byte, options metav1.PatchOptions) error {
	if s.calls++; len(options.DryRun) > 0 {
		return nil
	} else if s.patchErr != nil {
		return s.patchErr
	}
	patched, err := jsonpatch.MergePatch(encode(s.pods[key.Name]), patch)
	s.pods[key.Name] = &corev1.Pod{}
	err = errors.Join(err, json.Unmarshal(patched, s.pods[key.Name]))
	s.cache.Pods.Put(topology.TrimPod(s.pods[key.Name]))
	return err
}

func (s *server) Budgets(context.Context, string) ([]policyv1.PodDisruptionBudget, error) {
	return []policyv1.PodDisruptionBudget{*s.budget.DeepCopy()}, nil
}

func (s *server) UpdateBudget(_ context.Context, budget *policyv1.PodDisruptionBudget) error {
	s.budget = *budget
	return nil
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func deleting(pod *corev1.Pod, user string) (req admission.Request) {
	req.Operation, req.Namespace, req.Name, req.UserInfo.Username, req.OldObject.Raw = admissionv1.Delete, pod.Namespace, pod.Name, user, encode(pod)
	return req
}

func evicting(pod *corev1.Pod, options *metav1.DeleteOptions) (req admission.Request) {
	req.Operation, req.SubResource, req.Namespace, req.Name = admissionv1.Create, "eviction", pod.Namespace, pod.Name
	req.Object.Raw = encode(policyv1.Eviction{DeleteOptions: options})
	return req
}

func TestDeletesPassWithNoCallUntilTheirDeregistrationsWouldQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, passed := newServer(), 0
		for s.Handle(t.Context(), deleting(s.app(fmt.Sprint("app", passed), 30), statefulSetController)).Allowed && passed < 200 {
			if passed++; s.calls > 0 {
				t.Fatal("a delete that passed made a call")
			}
			// Half show in the cache at once, and each is counted once either way.
			if pod := s.pods[fmt.Sprint("app", passed-1, "-0")]; passed%2 == 0 {
				tt.Deleting(pod)
				s.cache.Pods.Put(topology.TrimPod(pod))
			}
		}
		// At four calls a second, and with two seconds saved up, the next would wait over a third of the hold.
		if passed != 49 {
			t.Errorf("%d deletes passed", passed)
		}
		time.Sleep(time.Minute)
		if !s.Handle(t.Context(), deleting(s.app("late", 30), statefulSetController)).Allowed {
			t.Error("the queue never emptied")
		}
	})
}

func TestRegistrationsQueueAheadOfADeregistrationOnlyBesideLBC(t *testing.T) {
	for _, c := range []struct {
		besideLBC      bool
		arrivals, want int
	}{{false, 20, 49}, {true, 0, 29}, {true, 20, 9}} {
		synctest.Test(t, func(t *testing.T) {
			s, passed := newServer(), 0
			s.besideLBC = c.besideLBC
			for i := range c.arrivals {
				ready := s.app(fmt.Sprint("new", i), 30)
				starting := ready.DeepCopy()
				tt.Unready(starting)
				s.cache.Pods.Put(topology.TrimPod(starting))
				s.cache.Pods.Put(topology.TrimPod(ready))
			}
			for passed < 200 && s.Handle(t.Context(), deleting(s.app(fmt.Sprint("app", passed), 30), statefulSetController)).Allowed {
				passed++
			}
			if passed != c.want {
				t.Errorf("%+v: %d deletes passed", c, passed)
			}
		})
	}
}

func TestEvictionBecomesADryRunThatKeepsItsOptions(t *testing.T) {
	s := newServer()
	pod := s.app("web", 0)
	pod.ResourceVersion = "7"
	response := s.Handle(t.Context(), evicting(pod, &metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(9)), Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: new("7")},
	}))
	const want = `[{"op":"add","path":"/deleteOptions","value":{"gracePeriodSeconds":9,"preconditions":{"uid":"uid-web-0"},"dryRun":["All"]}}]`
	if d := s.cache.Pods.Get(tt.NS, pod.Name).Drain; !response.Allowed || string(response.Patch) != want || len(response.Warnings) != 1 || d == nil || *d.Grace != 9 {
		t.Errorf("have the drain %+v, the patch %s and the warnings %q", d, response.Patch, response.Warnings)
	}
}

func TestEvictionWhoseDrainCannotStart(t *testing.T) {
	denied := apierrors.NewForbidden(corev1.Resource("pods"), "web-0", errors.New("a policy says no"))
	for name, c := range map[string]struct {
		deleteErr, patchErr error
		passes              bool
	}{
		"podgate could not delete the pod": {deleteErr: denied, passes: true},
		"the mark is refused":              {patchErr: denied, passes: true},
		"the mark may have been written":   {patchErr: context.DeadlineExceeded},
	} {
		s := newServer()
		s.deleteErr, s.patchErr = c.deleteErr, c.patchErr
		response := s.Handle(t.Context(), evicting(s.app("web", 0), nil))
		warned, reserved := strings.Contains(fmt.Sprint(response.Warnings), "without a drain"), len(s.budget.Status.DisruptedPods) > 0
		if response.Allowed != c.passes || warned != c.passes || reserved == c.passes || len(response.Patch) > 0 {
			t.Errorf("%s: have %+v and the budget %+v", name, response, s.budget.Status)
		}
	}
}

func TestClientWaitsNoLongerThanTheAPIServerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newServer(), time.Now()
		response := s.Handle(t.Context(), deleting(s.app("web", 0), "alice"))
		if !response.Allowed || !strings.Contains(fmt.Sprint(response.Warnings), "before its drain was over") || time.Since(began) > 28*time.Second {
			t.Errorf("after %s, have %+v", time.Since(began), response)
		}
		if began = time.Now(); !s.Handle(t.Context(), deleting(s.pods["web-0"], "alice")).Allowed || time.Since(began) > 0 {
			t.Error("asked again about the same request, it waited again")
		}

		time.AfterFunc(time.Second, func() { close(s.stopping) })
		if status := s.Handle(t.Context(), deleting(s.app("api", 0), "alice")).Result; status.Code != http.StatusTooManyRequests || status.Details.RetryAfterSeconds == 0 {
			t.Errorf("want a replica that stops to send the client to another, have %+v", status)
		}
	})
}

func TestPauseRefusesAMissedPodForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		held, missed := deleting(s.app("held", 30), statefulSetController), deleting(s.app("missed", 0), statefulSetController)
		if !s.Pause(t.Context(), held).Allowed || s.Pause(t.Context(), missed).Allowed {
			t.Error("want only the pod that needs a drain refused")
		}
		if time.Sleep(time.Minute); !s.Pause(t.Context(), missed).Allowed || s.calls > 0 {
			t.Errorf("want it let go in the end, with no call; have %d calls", s.calls)
		}
		if s.Synced = func() bool { return false }; s.Pause(t.Context(), held).Allowed || s.Handle(t.Context(), held).Allowed {
			t.Error("a replica with an empty cache let a rollout go on")
		}
	})
}

func BenchmarkDeleteThatPasses(b *testing.B) {
	for _, size := range []struct{ apps, replicas int }{{100, 2}, {1000, 2}, {1, 100}, {1, 1000}} {
		b.Run(fmt.Sprintf("%d apps of %d", size.apps, size.replicas), func(b *testing.B) {
			s := newServer()
			for i := range size.apps {
				s.appOf(size.replicas, fmt.Sprint("app", i), 30)
			}
			req := deleting(s.pods["app0-0"], statefulSetController)
			b.ReportAllocs()
			for b.Loop() {
				if !s.Handle(b.Context(), req).Allowed {
					b.Fatal("refused")
				}
			}
		})
	}
}
