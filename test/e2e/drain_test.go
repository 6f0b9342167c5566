//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/test/lab"
)

// hookLog counts the runs of each pod's own hook, which reports to it.
type hookLog struct {
	url  string
	mu   sync.Mutex
	runs map[string]int
}

func (h *hookLog) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.runs[path.Base(r.URL.Path)]++
}

func (h *hookLog) of(pod *corev1.Pod) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.runs[pod.Name]
}

// ownHook makes the pods run the test application, with a preStop hook that stops it at once. They
// also start on a cordoned node, which stands for the other nodes that this cluster lacks.
func (w *world) ownHook(t *corev1.PodTemplateSpec) {
	realApp(t)
	lab.ExecHook("/app", "stop", w.hooks.url)(t)
	t.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
}

// awaitLeft wants the pods gone, each after one run of its hook, and no other pod marked or parted.
func (w *world) awaitLeft(pods ...*corev1.Pod) {
	w.T.Helper()
	for _, pod := range pods {
		w.AwaitGone(pod)
		if runs := w.hooks.of(pod); runs != 1 {
			w.T.Errorf("the hook of %s ran %d times", pod.Name, runs)
		}
	}
	w.AwaitDrained()
}

// awaitDraining returns a pod that is marked and not yet deleted.
func (w *world) awaitDraining(app lab.App) (pod *corev1.Pod) {
	w.T.Helper()
	w.Eventually(func() error {
		pods, err := w.Pods(w.Ctx, app.Namespace, app.Name)
		for _, pod = range pods {
			if _, marked := pod.Labels[lab.DrainingLabel]; marked {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no pod of %s is being drained", app.Name))
	})
	return pod
}

func ownHookRollout(w *world) {
	w.proxy = w.Deploy("proxy", 2, w.ownHook)
	w.AwaitServing(w.proxy)
	old := w.AwaitPods("proxy", 2)
	w.report(w.RolloutUnderLoad(w.proxy))
	w.awaitLeft(old...)
}

func kubectlDelete(w *world) {
	pod := w.AwaitPods("proxy", 2)[0]
	w.lossless(w.proxy, func() {
		w.T.Log(w.run("kubectl delete pod " + pod.Name + " --timeout 90s -n " + w.NS))
		w.awaitLeft(pod)
	})
}

// kubectlDrain evicts all of the app's pods while a rollout has one of them parted from its ReplicaSet.
func kubectlDrain(w *world) {
	old, budget := w.AwaitPods("proxy", 2), lab.Budget(w.NS, "proxy", 1)
	w.Create(budget)
	w.AwaitBudget(budget, 1)
	w.lossless(w.proxy, func() {
		w.Must(w.Roll(w.Ctx, w.proxy))
		w.awaitDraining(w.proxy)
		w.T.Log(w.run("kubectl drain node --pod-selector app=proxy --timeout 150s"))
		w.run("kubectl uncordon node")
		w.awaitLeft(old...)
	})
	w.Delete(budget)
}

// deleteNamespace gives the pods a hold that is longer than the test waits for the namespace to go.
func deleteNamespace(w *world) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "doomed", Labels: lab.OptedIn()}}
	w.Create(namespace)
	app, err := w.Lab.Deploy(w.Ctx, namespace.Name, "doomed", 2, w.ownHook, lab.Annotate(lab.HoldAnnotation, "5m"))
	w.Must(err)
	w.AwaitServing(app)
	w.Must(w.Scale(w.Ctx, app, 1))
	w.awaitDraining(app)
	w.Delete(namespace)
	w.AwaitGone(namespace)
	w.AwaitRegistered(app.Group)
}

// midDrain calls disturb while one of proxy's pods is in a drain that outlasts podgate's own pods. The
// pod must go all the same, and no request may fail.
func (w *world) midDrain(disturb func()) {
	w.T.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.NS}}
	w.Edit(namespace, func() { metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, lab.HoldAnnotation, "25s") })
	defer w.Edit(namespace, func() { delete(namespace.Annotations, lab.HoldAnnotation) })
	w.Must(w.Scale(w.Ctx, w.proxy, 2))
	w.AwaitServing(w.proxy)
	w.lossless(w.proxy, func() {
		w.Must(w.Scale(w.Ctx, w.proxy, 1))
		pod := w.awaitDraining(w.proxy)
		disturb()
		w.awaitLeft(pod)
	})
}

// rollBack first goes to the last release with no drain, and upgrades from it as its users will.
func rollBack(w *world) {
	w.run("helm upgrade podgate " + filepath.Join(w.dir, "no-drain.tgz") + " --wait" + w.values("no-drain"))
	var release struct{ Version int }
	w.Must(json.Unmarshal([]byte(w.run("helm status podgate -o json -n "+system)), &release))
	w.helmUpgrade("--set image.tag=e2e")
	w.awaitReplicas()
	w.midDrain(func() { w.run(fmt.Sprintf("helm rollback podgate %d --wait -n %s", release.Version, system)) })
	if left := w.run("kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o jsonpath={..operations}"); strings.Contains(left, "DELETE") {
		w.T.Errorf("a webhook still sees deletes: %s", left)
	}
	w.Eventually(func() error {
		if left := w.run("kubectl get clusterroles,clusterrolebindings -o name"); strings.Contains(left, "podgate-drain") {
			return errors.New("the drain's rights are left")
		}
		return nil
	})
	w.helmUpgrade("--set image.tag=e2e")
}

// awaitReplicas waits until those of an earlier revision are gone, and one of the rest leads.
func (w *world) awaitReplicas() {
	w.T.Helper()
	for _, pod := range w.replicas() {
		if pod.DeletionTimestamp != nil {
			w.AwaitGone(&pod)
		}
	}
	w.awaitLeader("")
}
