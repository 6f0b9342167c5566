package drain_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/topology"
)

func TestCallerOf(t *testing.T) {
	const system, shop = "system:serviceaccount:kube-system:", "system:serviceaccount:shop:"
	ofDeployment, ofOperator := metav1.OwnerReference{APIVersion: "apps/v1"}, metav1.OwnerReference{APIVersion: "example.com/v1"}
	for _, c := range []struct {
		user  string
		owner metav1.OwnerReference
		want  api.Caller
	}{
		{system + "replicaset-controller", ofDeployment, api.ByOwner},
		{system + "daemon-set-controller", ofDeployment, api.ByOwner},
		{"system:kube-controller-manager", ofDeployment, api.ByOwner},
		{shop + "operator", ofOperator, api.ByOwner},
		{shop + "script", ofDeployment, api.ByClient},
		{shop + "replicaset-controller", ofDeployment, api.ByClient},
		{"alice", ofOperator, api.ByClient},
		{system + "generic-garbage-collector", ofDeployment, api.BySystem},
		{system + "namespace-controller", ofOperator, api.BySystem},
		{system + "node-controller", ofDeployment, api.BySystem},
		{system + "karpenter", ofDeployment, api.BySystem},
		{"system:kube-scheduler", ofDeployment, api.BySystem},
		{"system:node:a", ofDeployment, api.BySystem},
	} {
		c.owner.Controller = new(true)
		if have := drain.CallerOf(c.user, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{c.owner}}}); have != c.want {
			t.Errorf("%s, for a pod of %s: want %s, have %s", c.user, c.owner.APIVersion, c.want, have)
		}
	}
}

func TestDeadlineLeavesTheGracePeriodBeforeANodeEnds(t *testing.T) {
	ago := func(d time.Duration) *metav1.Time { return new(metav1.NewTime(now.Add(-d))) }
	spot := map[string]string{"karpenter.sh/capacity-type": "spot"}
	for name, c := range map[string]struct {
		node corev1.Node
		want time.Duration
	}{
		"a cordoned node":                {corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, 10 * time.Minute},
		"a Spot node that stays":         {corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: spot}}, 10 * time.Minute},
		"a cordoned Spot node":           {corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: spot}, Spec: corev1.NodeSpec{Unschedulable: true}}, 80 * time.Second},
		"a Spot node, deleted 30s ago":   {corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: spot, DeletionTimestamp: ago(30 * time.Second)}}, 50 * time.Second},
		"one that outlived its notice":   {corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: spot, DeletionTimestamp: ago(time.Hour)}}, 80 * time.Second},
		"the termination handler's mark": {corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "aws-node-termination-handler/spot-itn"}}}}, 80 * time.Second},
		"Karpenter's deadline": {corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Annotations: map[string]string{"karpenter.sh/nodeclaim-termination-timestamp": now.Add(5 * time.Minute).Format(time.RFC3339)},
		}}, 270 * time.Second},
	} {
		f, pod := &drain.Facts{Request: drain.Request{By: api.ByEviction}, Now: now}, &corev1.Pod{}
		err := f.Confirm(t.Context(), &world{node: c.node}, pod)
		if have := drain.New(f, drain.Verdict{}, pod, "", 10*time.Minute).Deadline.Sub(now); have != c.want || err != nil {
			t.Errorf("%s: want %s, have %s and %v", name, c.want, have, err)
		}
	}
}

func TestGracePeriodThatCannotFitLeavesTimeForADrain(t *testing.T) {
	f := &drain.Facts{Request: drain.Request{Grace: new(int64(300))}, Now: now, NodeEnd: now.Add(110 * time.Second)}
	if have := drain.New(f, drain.Verdict{}, &corev1.Pod{}, "", time.Hour).Deadline.Sub(now); have != 80*time.Second {
		t.Errorf("want 80s, have %s", have)
	}
}

func TestBelongsTo(t *testing.T) {
	for _, c := range []struct {
		namespace, startedBy string
		left                 time.Duration
		want                 bool
	}{
		{"shop", "ours", time.Minute, true},
		{"shop", "theirs", time.Minute, false},
		{"shop", "theirs", -time.Minute, true},
		{"kube-system", "ours", -time.Minute, false},
		{"ours", "ours", time.Minute, false},
	} {
		p := &topology.Pod{Meta: topology.Meta{Namespace: c.namespace}}
		if p.Drain = (&api.Drain{Installation: c.startedBy, Deadline: now.Add(c.left)}); drain.BelongsTo(p, "ours", now) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestLabelsToRemove(t *testing.T) {
	pod := labels.Set{"app": "web", "tier": "front", "hash": "1"}
	having := func(key string) metav1.LabelSelector {
		return metav1.LabelSelector{MatchLabels: map[string]string{key: pod[key]}}
	}
	policy := func(namespace string, spec networkingv1.NetworkPolicySpec) []networkingv1.NetworkPolicy {
		return []networkingv1.NetworkPolicy{{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: spec}}
	}
	from := func(namespaces *metav1.LabelSelector) networkingv1.NetworkPolicySpec {
		return networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: new(having("app")), NamespaceSelector: namespaces}}}}}
	}
	lacking := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpDoesNotExist}}}
	app, both := labels.Set{"app": "web"}, labels.Set{"app": "web", "tier": "front"}
	for name, c := range map[string]struct {
		services []labels.Set
		policies []networkingv1.NetworkPolicy
		want     string
	}{
		"one label":                           {[]labels.Set{app}, nil, "[app] true"},
		"one that two Services share":         {[]labels.Set{both, {"tier": "front", "hash": "1"}}, nil, "[tier] true"},
		"one for each Service":                {[]labels.Set{app, {"hash": "1"}}, nil, "[app hash] true"},
		"no selector":                         {[]labels.Set{nil}, nil, "[] false"},
		"a policy needs one":                  {[]labels.Set{both}, policy("shop", networkingv1.NetworkPolicySpec{PodSelector: having("app")}), "[tier] true"},
		"a policy needs the only one":         {[]labels.Set{app}, policy("shop", networkingv1.NetworkPolicySpec{PodSelector: having("app")}), "[] false"},
		"a policy would begin to match":       {[]labels.Set{app}, policy("shop", networkingv1.NetworkPolicySpec{PodSelector: lacking}), "[] false"},
		"a policy for all pods":               {[]labels.Set{app}, policy("shop", networkingv1.NetworkPolicySpec{}), "[app] true"},
		"a policy for another namespace's":    {[]labels.Set{app}, policy("db", networkingv1.NetworkPolicySpec{PodSelector: having("app")}), "[app] true"},
		"a peer in its own namespace":         {[]labels.Set{app}, policy("shop", from(nil)), "[] false"},
		"a peer in another namespace":         {[]labels.Set{app}, policy("db", from(nil)), "[app] true"},
		"a peer of another namespace's rules": {[]labels.Set{app}, policy("db", from(&metav1.LabelSelector{})), "[] false"},
	} {
		removed, possible := drain.LabelsToRemove(pod, c.services, drain.PolicySelectors(c.policies, "shop", nil))
		if have := fmt.Sprint(slices.Sorted(maps.Keys(removed)), possible); have != c.want {
			t.Errorf("%s: want %s, have %s", name, c.want, have)
		}
	}
}

func TestSuccessorBlocked(t *testing.T) {
	stuck := func(message string) []*topology.Pod {
		return []*topology.Pod{{Lifecycle: topology.Lifecycle{Unschedulable: message}}}
	}
	for name, c := range map[string]struct {
		successors []*topology.Pod
		after      time.Duration
	}{
		"none is created":               {nil, 10 * time.Second},
		"anti-affinity":                 {stuck("3 node(s) didn't match pod anti-affinity rules"), 15 * time.Second},
		"long running, and not healthy": {[]*topology.Pod{{ReadySince: now.Add(-time.Hour)}}, 90 * time.Second},
		"no room":                       {stuck("3 Insufficient cpu"), 90 * time.Second},
	} {
		d := &api.Drain{Asked: now}
		if drain.SuccessorBlocked(d, c.successors, now.Add(c.after-time.Second)) || !drain.SuccessorBlocked(d, c.successors, now.Add(c.after)) {
			t.Errorf("%s: want the wait to end after %s", name, c.after)
		}
		if drain.SuccessorBlocked(d, append(c.successors, &topology.Pod{}), now.Add(time.Hour)) {
			t.Errorf("%s: want to wait for a pod that has a node", name)
		}
	}
}

func TestQueueCountsOneCallForEachService(t *testing.T) {
	q := drain.Queue{Rate: 4}
	for i := range 100 {
		q.Add(drain.Call{Service: topology.Key{Name: strconv.Itoa(i % 48)}}, now)
	}
	if wait, later := q.Wait(now, nil, false), q.Wait(now.Add(time.Minute), nil, false); wait != 10*time.Second || later != 0 {
		t.Errorf("want to wait 10s now and not later, have %s and %s", wait, later)
	}
	if wait := q.Wait(now, sets.New(topology.Key{Name: "47"}, topology.Key{Name: "48"}), false); wait != 10250*time.Millisecond {
		t.Errorf("want one more call for the Service that is not queued, have %s", wait)
	}
}

// budgets stores one budget, and refuses a write over a newer version.
type budgets struct {
	drain.Cluster
	mu     sync.Mutex
	stored policyv1.PodDisruptionBudget
}

func (b *budgets) Budgets(context.Context, string) ([]policyv1.PodDisruptionBudget, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return []policyv1.PodDisruptionBudget{*b.stored.DeepCopy()}, nil
}

func (b *budgets) UpdateBudget(_ context.Context, budget *policyv1.PodDisruptionBudget) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if budget.ResourceVersion != b.stored.ResourceVersion {
		return apierrors.NewConflict(policyv1.Resource("poddisruptionbudgets"), "", errors.New("stale"))
	}
	b.stored = *budget
	b.stored.ResourceVersion += "1"
	return nil
}

func TestEvictionsThatComeAtOnceShareTheBudget(t *testing.T) {
	b := &budgets{}
	b.stored.Spec.Selector, b.stored.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 2
	reserve := func(name string) bool {
		reserved, err := drain.Reserve(t.Context(), b, &topology.Pod{Meta: topology.Meta{Name: name}, Lifecycle: topology.Lifecycle{Ready: true}}, now, func() error { return nil })
		return reserved && err == nil
	}
	var granted atomic.Int32
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if reserve(strconv.Itoa(i)) {
				granted.Add(1)
			}
		})
	}
	all.Wait()
	names := slices.Collect(maps.Keys(b.stored.Status.DisruptedPods))
	if granted.Load() != 2 || len(names) != 2 || !reserve(names[0]) {
		t.Errorf("want two reservations, which a retry finds again; have %d and %+v", granted.Load(), b.stored.Status)
	}

	b.stored.Status.DisruptionsAllowed, b.stored.Generation = 1, 1
	if reserve("late") {
		t.Error("a budget that has been edited, and not yet counted again, allowed a disruption")
	}
}

func TestPodThatIsNotReadyIsEvictedByTheAPIServersRule(t *testing.T) {
	for name, c := range map[string]struct {
		healthy, desired int32
		policy           policyv1.UnhealthyPodEvictionPolicyType
		ready, want      bool
	}{
		"the budget is met":            {healthy: 2, desired: 2, policy: policyv1.IfHealthyBudget, want: true},
		"the budget is short":          {healthy: 1, desired: 2, policy: policyv1.IfHealthyBudget},
		"the budget is not counted":    {policy: policyv1.IfHealthyBudget},
		"the policy allows it":         {healthy: 1, desired: 2, policy: policyv1.AlwaysAllow, want: true},
		"the pod has turned Ready now": {healthy: 2, desired: 2, policy: policyv1.AlwaysAllow, ready: true},
	} {
		b := &budgets{}
		b.stored.Spec = policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, UnhealthyPodEvictionPolicy: &c.policy}
		b.stored.Status.CurrentHealthy, b.stored.Status.DesiredHealthy = c.healthy, c.desired
		reserved, err := drain.Reserve(t.Context(), b, &topology.Pod{Lifecycle: topology.Lifecycle{Ready: c.ready}}, now, func() error { return nil })
		if entered := len(b.stored.Status.DisruptedPods) > 0; reserved != c.want || entered != c.want || (err == nil) != c.want {
			t.Errorf("%s: have %t, %v and %+v", name, reserved, err, b.stored.Status)
		}
	}
}

// Its caller gives a reservation back by the pod's name, and would take away that of another request's drain.
func TestEvictionThatLosesTheLastDisruptionHasReservedNothing(t *testing.T) {
	b := &budgets{}
	b.stored.Spec.Selector, b.stored.Status.DisruptionsAllowed = &metav1.LabelSelector{}, 1
	reserved, err := drain.Reserve(t.Context(), b, &topology.Pod{Lifecycle: topology.Lifecycle{Ready: true}}, now, func() error {
		b.stored.ResourceVersion, b.stored.Status.DisruptionsAllowed = "taken", 0
		return nil
	})
	if _, overBudget := errors.AsType[*drain.BudgetError](err); reserved || !overBudget {
		t.Errorf("have %t and %v", reserved, err)
	}
}
