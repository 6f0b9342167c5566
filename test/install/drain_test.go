package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/test/lab"
)

func TestWithTheDrainOffTheChartHasNoneOfIt(t *testing.T) {
	t.Parallel()
	all := render(t, "{drain: {enabled: false}, companion: true, nodeTargets: true}")
	if hooks := find[admissionv1.MutatingWebhookConfiguration](t, all, "MutatingWebhookConfiguration/podgate").Webhooks; len(hooks) != 1 {
		t.Errorf("want only the webhook that injects, have %d", len(hooks))
	}
	for name, object := range all {
		if object.GetKind() != "ClusterRole" {
			continue
		}
		for grant := range grants(t, all, name) {
			if slices.ContainsFunc([]string{"delete ", "patch /pods ", "get /pods ", "apps/", "policy/", "networkpolicies", "rbac."}, func(part string) bool { return strings.Contains(grant, part) }) {
				t.Errorf("%s may %s", name, grant)
			}
		}
	}
	// "helm upgrade --reuse-values" from a chart with no drain brings no value for it.
	find[rbacv1.ClusterRole](t, render(t, "drain: null"), drainRole)
}

// secretPaths returns the distinct paths of the drain's webhooks, once podgate has filled them all in.
func (i *installation) secretPaths() (paths []string) {
	i.T.Helper()
	i.Eventually(func() error {
		paths = nil
		for _, hook := range i.configuration().Webhooks {
			if path := hook.ClientConfig.Service.Path; path == nil {
				return fmt.Errorf("%s has no path", hook.Name)
			} else if strings.HasSuffix(hook.Name, ".drain.podgate.io") {
				paths = append(paths, *path)
			}
		}
		return nil
	})
	return slices.Compact(paths)
}

// startDrain evicts one of two pods, and returns it when it waits out its hold.
func (i *installation) startDrain() *corev1.Pod {
	i.T.Helper()
	i.secretPaths()
	i.AwaitServing(i.Deploy("web", 2, lab.OwnHook()))
	pod := i.AwaitPods("web", 2)[0]
	i.Must(i.Evict(i.Ctx, pod, nil))
	i.Eventually(func() error {
		if i.Get(pod); pod.Labels[lab.DrainingLabel] != "holding" {
			return errors.New("the pod is not being drained")
		}
		return nil
	})
	return pod
}

func (i *installation) awaitNothingOfTheDrain(pod *corev1.Pod) {
	i.T.Helper()
	i.AwaitGone(pod)
	i.AwaitGone(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: i.name + "-drain"}})
	i.AwaitGone(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: i.name + "-drain"}})
}

// Helm takes the webhooks away at once. The replicas that it replaces finish the drain, and then give up their rights.
func TestRollbackInMidDrainLeavesNothing(t *testing.T) {
	i := newInstallation(t)
	i.helmApply("drain: {enabled: false}")
	i.helmApply("hold: 8s")
	i.start()
	secret := i.secretPaths()
	i.helmApply("{hold: 8s, logLevel: debug}")
	if now := i.secretPaths(); len(secret) != 1 || !slices.Equal(now, secret) {
		t.Errorf("want one secret, which an upgrade keeps; have %d, then %d", len(secret), len(now))
	}

	pod := i.startDrain()
	must(helm(t, i.Kubeconfig, "rollback", i.name, "1", "--namespace", i.name))
	for _, r := range i.replicas {
		r.stopped = true
		i.Must(r.Stop(lab.Patience))
	}
	i.awaitNothingOfTheDrain(pod)
}

// With no replica alive, the command that the uninstall Job runs does it.
func TestUninstallInMidDrainLeavesNothing(t *testing.T) {
	i := newInstallation(t)
	i.helmApply("hold: 8s")
	i.start()
	pod := i.startDrain()
	for _, r := range i.replicas {
		r.stopped = true
		r.Kill()
	}
	must(helm(t, i.Kubeconfig, "uninstall", i.name, "--namespace", i.name, "--no-hooks"))
	wantText(t, must(release(i.Env, i.name, "--wait=1m", "--drain-role="+i.name+"-drain")), "Finished 1 drain")
	i.awaitNothingOfTheDrain(pod)
}
