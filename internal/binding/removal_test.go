package binding_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/podgate/podgate/internal/binding/bindingtest"
	"github.com/podgate/podgate/internal/kube/topology"
	tt "github.com/podgate/podgate/internal/kube/topology/topologytest"
	"github.com/podgate/podgate/internal/source/ingress"
	"github.com/podgate/podgate/pkg/targetgroup"
)

func TestDecisionAboutAnUnclaimedPod(t *testing.T) {
	key := func(name string) topology.Key { return topology.Key{Namespace: tt.NS, Name: name} }
	annotate := func(groups string) func(tt.Cluster) { return func(c tt.Cluster) { c.Ingress("web", "web:80", groups) } }
	change := func(edit func(*corev1.Pod)) func(tt.Cluster) {
		return func(c tt.Cluster) { c.Pod("web-0", "10.0.0.1", edit) }
	}
	gone := func(c tt.Cluster) { c.Pods.Remove(key("web-0")) }
	relabel := change(func(p *corev1.Pod) { p.Labels = nil })
	for _, c := range []struct {
		name   string
		change func(tt.Cluster)
		stale  bool
		want   targetgroup.Decision
	}{
		{"gone", gone, false, targetgroup.Leaving},
		{"replaced under its name", change(func(p *corev1.Pod) { p.UID = "next" }), false, targetgroup.Leaving},
		{"unknown to a stale cache", gone, true, targetgroup.Undecided},
		{"deleted, even to a stale cache", change(tt.Deleting), true, targetgroup.Leaving},
		{"unready", change(tt.Unready), false, targetgroup.Unready},
		{"between two slices", func(c tt.Cluster) { c.Slice("web", nil) }, false, targetgroup.Keep},
		{"relabelled", relabel, false, targetgroup.Superseded},
		{"relabelled while another backend is broken", func(c tt.Cluster) { c.Ingress("web", "web:80 x:80", "web=web, x=x"); relabel(c) }, false, targetgroup.Superseded},
		{"on another port", func(c tt.Cluster) {
			c.Slice("web", c.Pods.All(), func(s *discoveryv1.EndpointSlice) { s.Ports[0].Port = new(int32(9090)) })
		}, false, targetgroup.Superseded},
		{"moved to another group", annotate("next"), false, targetgroup.Superseded},
		{"moved to a mistyped group", annotate("missing"), false, targetgroup.Keep},
		{"an unreadable annotation", annotate("?"), false, targetgroup.Keep},
		{"a mistyped Service", annotate("wbe:80=web"), false, targetgroup.Keep},
		{"its Service deleted", func(c tt.Cluster) { c.Services.Remove(key("web")) }, false, targetgroup.Keep},
		{"its Ingress deleted", func(c tt.Cluster) { c.Ingresses.Remove(key("web")) }, false, targetgroup.Superseded},
		{"its Ingress renamed", func(c tt.Cluster) { c.Ingresses.Remove(key("web")); c.Ingress("new", "web:80", "web") }, false, targetgroup.Keep},
	} {
		cluster := tt.New()
		p := cluster.App("web", 1)[0]
		c.change(cluster)
		u := targetgroup.Unclaimed{
			ARN: bindingtest.ARN("web"), Address: targetgroup.Address{ID: "10.0.0.1", Port: 8080},
			Owner: p.Owner, Requesters: []string{ingress.Object(key("web")).String()}, Inherited: true,
		}
		if got := bindingtest.Registry(cluster).Decide(u, func() bool { return !c.stale }); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
