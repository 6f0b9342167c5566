package release

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/informer"
	"github.com/podgate/podgate/internal/kube/topology"
)

// longestHold is how long release waits for pods that are already out of their groups.
const longestHold = 30 * time.Second

// endDrain removes all that the drain leaves. That includes its webhooks, if they are still there:
// one stops every rollout for as long as no replica answers.
func (r *releaser) endDrain(ctx context.Context) error {
	configured, err := r.drainWebhooks(ctx)
	if err != nil {
		return fmt.Errorf("listing webhook configurations: %w", err)
	}
	if !r.DrainsOnly {
		r.removeWebhooks(ctx, configured)
	}
	failures := len(r.failures)
	if err := r.finishDrains(ctx); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	// A controller that is started again beside a configuration would need its rights.
	if len(configured) == 0 && len(r.failures) == failures {
		r.dropDrainRole(ctx)
	}
	return nil
}

// drainWebhooks finds none without the right to look, as in the chart's Job, which runs when they have gone.
func (r *releaser) drainWebhooks(ctx context.Context) ([]admissionv1.MutatingWebhookConfiguration, error) {
	list, err := r.client.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(config admissionv1.MutatingWebhookConfiguration) bool {
		return !slices.ContainsFunc(config.Webhooks, func(hook admissionv1.MutatingWebhook) bool {
			// One that is called by URL, as outside a cluster, can be told only by its name.
			svc, own := hook.ClientConfig.Service, r.ControllerNamespace
			return drain.IsWebhook(hook) && (svc != nil && svc.Namespace == own || svc == nil && (config.Name == api.Name || config.Name == own))
		})
	}), nil
}

func (r *releaser) removeWebhooks(ctx context.Context, configurations []admissionv1.MutatingWebhookConfiguration) {
	type deletion struct {
		Name      string `json:"name"`
		Directive string `json:"$patch"`
	}
	for _, config := range configurations {
		var patch struct {
			Webhooks []deletion `json:"webhooks"`
		}
		for _, hook := range config.Webhooks {
			if drain.IsWebhook(hook) {
				patch.Webhooks = append(patch.Webhooks, deletion{hook.Name, "delete"})
			}
		}
		r.change("mutatingwebhookconfiguration/"+config.Name, "the cluster", "the drain's webhooks removed", func() error {
			body, _ := json.Marshal(patch) // It is plain data, which always encodes.
			_, err := r.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(ctx, config.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: api.Name})
			return err
		})
	}
}

func (r *releaser) finishDrains(ctx context.Context) error {
	var pods []*topology.Pod
	err := informer.Each(ctx, r.client.CoreV1().Pods("").List, func(pod *corev1.Pod) {
		p := topology.TrimPod(pod)
		if !p.Draining() || !r.inScope(pod) {
			return
		}
		// With nothing to narrow it, a release is of the whole cluster, whatever namespace podgate ran in.
		installation := p.Drain.Installation
		if r.DrainsOnly || r.selectsNamespaces() || len(r.IngressClasses) > 0 {
			installation = r.ControllerNamespace
		}
		if drain.BelongsTo(p, installation, time.Now()) {
			pods = append(pods, p)
		} else {
			r.printf("pod/%s in %s: left alone, since its drain is that of --controller-namespace=%s\n", p.Name, p.Namespace, api.Quote(p.Drain.Installation))
		}
	})
	slices.SortStableFunc(pods, func(a, b *topology.Pod) int { return a.Drain.DeleteAt.Compare(b.Drain.DeleteAt) })
	cluster, last := drain.NewCluster(r.client), time.Now().Add(longestHold)
	for _, p := range pods {
		finish := func() error {
			select {
			case <-ctx.Done():
			case <-time.After(min(time.Until(p.Drain.DeleteAt), time.Until(last))):
			}
			return drain.Finish(ctx, cluster, p.Key())
		}
		if r.change("pod/"+p.Name, p.Namespace, "drain finished, and the pod deleted", finish) {
			r.drains++
		}
	}
	return err
}

// dropDrainRole leaves alone one that is another installation's, or that it may not read.
func (r *releaser) dropDrainRole(ctx context.Context) {
	rbac := r.client.RbacV1()
	binding, err := rbac.ClusterRoleBindings().Get(ctx, r.DrainRole, metav1.GetOptions{})
	if err != nil || !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Namespace == r.ControllerNamespace }) {
		return
	}
	// The role goes first, since the binding is what tells whose it is.
	r.change("clusterrole/"+r.DrainRole, "the cluster", "deleted", func() error { return rbac.ClusterRoles().Delete(ctx, r.DrainRole, metav1.DeleteOptions{}) })
	r.change("clusterrolebinding/"+r.DrainRole, "the cluster", "deleted", func() error { return rbac.ClusterRoleBindings().Delete(ctx, r.DrainRole, metav1.DeleteOptions{}) })
}

func (r *releaser) summarizeDrains() {
	verb := "Finished"
	if r.DryRun {
		verb = "Would finish"
	}
	if r.drains > 0 || r.DrainsOnly {
		r.printf("%s %s.\n", verb, output.Count(r.drains, "drain"))
	}
}
