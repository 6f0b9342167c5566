package install

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podgate/podgate/test/lab/tool"
)

const (
	everyMode = "{companion: true, nodeTargets: true}"
	drainRole = "ClusterRole/podgate-drain"
)

func generated(file string) manifests {
	return parse(string(must(os.ReadFile(root + "config/" + file))))
}

// grants spells a role out as "verb group/resource name".
func grants(t *testing.T, all manifests, role string) sets.Set[string] {
	t.Helper()
	set := sets.New[string]()
	for _, rule := range find[rbacv1.ClusterRole](t, all, role).Rules {
		if len(rule.ResourceNames) == 0 {
			rule.ResourceNames = []string{"*"}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					for _, verb := range rule.Verbs {
						set.Insert(fmt.Sprintf("%s %s/%s %s", verb, group, resource, name))
					}
				}
			}
		}
	}
	return set
}

func wantSame[T any](t *testing.T, what string, chart, config T) {
	t.Helper()
	if !equality.Semantic.DeepEqual(chart, config) {
		t.Errorf("%s: the chart (-) and config/ (+) differ:\n%s", what, diff.Diff(chart, config))
	}
}

func TestChartAgreesWithGeneratedConfig(t *testing.T) {
	t.Parallel()
	all := render(t, everyMode)
	// The chart has the drain's rights apart, with the right to give them up.
	ofDrain := grants(t, all, drainRole).Delete(
		"patch rbac.authorization.k8s.io/clusterroles podgate-drain",
		"get rbac.authorization.k8s.io/clusterrolebindings podgate-drain", "delete rbac.authorization.k8s.io/clusterrolebindings podgate-drain")
	for role, also := range map[string]sets.Set[string]{"ClusterRole/podgate": ofDrain, "Role/podgate": nil} {
		wantSame(t, role, sets.List(grants(t, all, role).Union(also)), sets.List(grants(t, generated("rbac/role.yaml"), role)))
	}
	webhooks := func(all manifests) []admissionv1.MutatingWebhook {
		return find[admissionv1.MutatingWebhookConfiguration](t, all, "MutatingWebhookConfiguration/podgate").Webhooks
	}
	// The chart leaves out the paths that podgate fills in, so that it never puts them back.
	config := webhooks(generated("webhook/manifests.yaml"))
	for _, hook := range config {
		if strings.HasSuffix(hook.Name, ".drain.podgate.io") {
			hook.ClientConfig.Service.Path = nil
		}
	}
	wantSame(t, "the webhooks", webhooks(all), config)
}

func TestRBACIsLeastPrivilege(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values, role string
		never        []string
	}{
		{everyMode, "ClusterRole/podgate", []string{"/secrets", "/configmaps", "/leases", "webhookconfigurations *", "/* ", "* ", "delete "}},
		{everyMode, drainRole, []string{"/secrets", "/configmaps", "webhookconfigurations *", "clusterroles *", "bindings *", "/* ", "* ", "create ", "patch apps", "update apps"}},
		{"", drainRole, []string{"/networkpolicies", "list /nodes", "list apps/replicasets"}},
		{"", "Role/podgate", []string{"get /secrets *", "list /secrets *", "watch /secrets *"}},
		{"", "ClusterRole/podgate", []string{"/targetgroupbindings", "/nodes"}},
		{"certificates: {mode: cert-manager}", "ClusterRole/podgate", []string{"webhookconfigurations"}},
		{"certificates: {mode: cert-manager}", "Role/podgate", []string{"/secrets"}},
	} {
		for grant := range grants(t, render(t, c.values), c.role) {
			if slices.ContainsFunc(c.never, func(part string) bool { return strings.Contains(grant, part) }) {
				t.Errorf("with %q, %s may %s", c.values, c.role, grant)
			}
		}
	}
}

func TestKustomizeAgreesWithChart(t *testing.T) {
	t.Parallel()
	touch(root + "config")
	base := parse(must(run(t, "", must(tool.Path("kubectl")), "kustomize", root+"config/default")))
	all := render(t, "", "--no-hooks")
	for name, object := range all {
		// With no release to roll back, config/ has all the rights in one role.
		if name != "Service/podgate-metrics" && object.GetName() != "podgate-drain" && (base[name] == nil || base[name].GetNamespace() != object.GetNamespace()) {
			t.Errorf("config/default lacks %s in namespace %q", name, object.GetNamespace())
		}
	}
	// The two name their settings and label their pods differently, and agree on all else.
	pod := func(all manifests) corev1.PodSpec {
		spec := find[appsv1.Deployment](t, all, "Deployment/podgate").Spec.Template.Spec
		container := &spec.Containers[0]
		container.Args, container.EnvFrom, container.ImagePullPolicy = nil, nil, ""
		for i := range spec.TopologySpreadConstraints {
			delete(spec.TopologySpreadConstraints[i].LabelSelector.MatchLabels, "app.kubernetes.io/instance")
		}
		return spec
	}
	wantSame(t, "the pods", pod(all), pod(base))
}
