package model

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

// drainClient takes the calls of the drain's webhook and controller.
type drainClient struct{ *process }

// read returns what get does, if the call gets through.
func read[T any](ctx context.Context, c drainClient, what string, get func() (T, error)) (result T, err error) {
	var got T
	if err = c.request(ctx, "read of "+what, nil, func() (err error) { got, err = get(); return err }); err != nil {
		return result, err
	}
	return got, nil
}

// write fails the history if it is made for a dry run.
func (c drainClient) write(ctx context.Context, what string, dryRun []string, apply func() error) error {
	return c.request(ctx, what, func() {
		if r := requestOf(ctx); r != nil && r.isDry() && len(dryRun) == 0 {
			c.w.fail(dryRunIsDry, "the %s led to a %s", r, what)
		}
	}, apply)
}

func (c drainClient) Pod(ctx context.Context, key topology.Key) (*corev1.Pod, error) {
	return read(ctx, c, "pod "+key.Name, func() (*corev1.Pod, error) {
		if p := c.w.pod(key); p != nil {
			return p.describe(), nil
		}
		return nil, errNotFound
	})
}

type podPatch struct {
	Metadata struct {
		UID             types.UID
		ResourceVersion string
		Labels          map[string]*string
		Annotations     map[string]string
		OwnerReferences []metav1.OwnerReference
	}
}

func (c drainClient) PatchPod(ctx context.Context, key topology.Key, body []byte, options metav1.PatchOptions) error {
	var in podPatch
	if err := json.Unmarshal(body, &in); err != nil {
		return err
	}
	return c.write(ctx, "patch of pod "+key.Name, options.DryRun, func() error {
		switch p := c.w.pod(key); {
		case p == nil:
			return errNotFound
		case !p.fits(in.Metadata.UID, in.Metadata.ResourceVersion):
			return errConflict
		case len(options.DryRun) == 0:
			c.w.patchPod(p, &in, requestOf(ctx))
		}
		return nil
	})
}

func (w *world) patchPod(p *pod, in *podPatch, r *request) {
	next := api.ParseDrain(in.Metadata.Annotations, p.uid)
	w.checkStep(p, next, r)
	w.changePod(p, "has the drain %s", func() {
		maps.Copy(p.annotations, in.Metadata.Annotations)
		for key, value := range in.Metadata.Labels {
			if delete(p.labels, key); value != nil {
				p.labels[key] = *value
			} else if key == "color" {
				p.color = ""
			}
		}
		if owners := in.Metadata.OwnerReferences; owners != nil {
			p.owners, p.set = owners, nil
		}
		p.drain = next
	}, in.Metadata.Annotations[api.AnnotationDrainState])
	w.checkOwner(p)
}

func (c drainClient) DeletePod(ctx context.Context, key topology.Key, options metav1.DeleteOptions) error {
	return c.write(ctx, "delete of pod "+key.Name, options.DryRun, func() error {
		var uid types.UID
		if pre := options.Preconditions; pre != nil && pre.UID != nil {
			uid = *pre.UID
		}
		switch p := c.w.pod(key); {
		case p == nil:
			return errNotFound
		case !p.fits(uid, ""):
			return errConflict
		case len(options.DryRun) == 0:
			c.w.note("  podgate deletes %s", p)
			c.w.checkDelete(p, uid, options.GracePeriodSeconds)
			c.w.terminate(p, options.GracePeriodSeconds)
		}
		return nil
	})
}

func (c drainClient) Controller(ctx context.Context, _ string, ref metav1.OwnerReference) (*drain.Controller, error) {
	return read(ctx, c, ref.Kind, func() (*drain.Controller, error) {
		a := c.w.app
		switch set := first(a.sets, func(set *podSet) bool { return set.ref.UID == ref.UID }); {
		case set == nil:
			return drain.OfDeployment(a.deployment()), nil
		case a.isDeployment():
			return &drain.Controller{Replicas: set.replicas, Selector: a.selector(), Owner: new(ownerRef("Deployment", a.Name))}, nil
		}
		return &drain.Controller{Replicas: a.Replicas, Selector: a.selector()}, nil
	})
}

func (a *workload) selector() labels.Selector {
	set := labels.Set{"app": "web"}
	if a.SharedLabel {
		set["color"] = "red"
	}
	return set.AsSelectorPreValidated()
}

func (c drainClient) Budgets(ctx context.Context, _ string) ([]policyv1.PodDisruptionBudget, error) {
	return read(ctx, c, "budgets", func() ([]policyv1.PodDisruptionBudget, error) {
		if c.w.app.MinAvailable == 0 {
			return nil, nil
		}
		return []policyv1.PodDisruptionBudget{c.w.budgetObject()}, nil
	})
}

func (c drainClient) UpdateBudget(ctx context.Context, in *policyv1.PodDisruptionBudget) error {
	return c.write(ctx, "write of the budget", nil, func() error {
		w, status := c.w, in.Status.DeepCopy()
		if in.ResourceVersion != "" && in.ResourceVersion != strconv.Itoa(w.app.budgetVersion) {
			w.reach(budgetContested, true)
			return errConflict
		}
		if r := requestOf(ctx); r != nil && r.eviction {
			if _, entered := status.DisruptedPods[r.key.Name]; entered && w.pod(r.key) != nil {
				w.checkDisruption(w.pod(r.key))
			}
		}
		w.setBudgetStatus(*status)
		return nil
	})
}

func (c drainClient) Node(ctx context.Context, _ string) (*corev1.Node, error) {
	return read(ctx, c, "the node", func() (*corev1.Node, error) { return &corev1.Node{}, nil })
}

func (drainClient) NodeClaimConditions(context.Context, string) ([]metav1.Condition, error) {
	return nil, nil
}

func (c drainClient) NetworkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error) {
	return read(ctx, c, "policies", func() ([]networkingv1.NetworkPolicy, error) { return nil, nil })
}

func (drainClient) Claim(context.Context, topology.Key) (*corev1.PersistentVolumeClaim, error) {
	return nil, errNotFound
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
