package managed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/iam"
	"github.com/podgate/podgate/test/lab/labtest"
)

const clusterIDTag = "podgate.io/cluster-id"

// The namesake's group and rule are for a Service and an Ingress that this cluster has too.
func TestAnotherClusterOfTheSameNameKeepsItsGroupsAndRules(t *testing.T) {
	t.Parallel()
	for name, id := range map[string]string{"with an ID": "another", "from the last release": ""} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, labtest.Stopped(), labtest.Flags("--drift-interval=1s"))
			tags := map[string]string{
				"podgate.io/cluster": lab.ClusterName, "podgate.io/class": e.class.Name, "podgate.io/installation": e.Podgate.Namespace,
				"podgate.io/service": e.NS + "/web:80", "podgate.io/ingress": e.NS + "/web", "podgate.io/rule-priorities": "1000-1999",
			}
			if id != "" {
				tags[clusterIDTag] = id
			}
			group := e.AWS.AddGroup(elbsim.GroupSpec{Name: "pg-theirs", Unattached: true, Tags: tags})
			e.AWS.AddRule(elbsim.RuleSpec{Listener: e.listener, Priority: 1000, Hosts: []string{"theirs.example.com"}, Group: group, Tags: tags})
			e.AWS.AddTarget(group, "10.250.0.1:8080")
			e.AWS.AddIngressRule(e.firewall, elbsim.IngressRule{Permission: elbsim.Permission{Protocol: "tcp", FromPort: 9999, ToPort: 9999, Source: e.firewall}, Tags: tags})
			before := e.AWS.Snapshot()

			e.Must(e.Podgate.StartAll(e.Ctx))
			e.deploy(1, "web")
			ing := e.ingress("web", rule("ours.example.com", "Prefix / web"))
			e.Create(ing)
			e.Eventually(func() error { return e.reaches("ours.example.com/", "web") })
			e.Delete(ing)
			e.AwaitGone(ing)
			e.asBefore(before)
		})
	}
}

func TestUpgradeAndRollbackKeepGroupsAndRules(t *testing.T) {
	e := newEnv(t, labtest.Stopped())
	e.AWS.Enforce(lab.Caller, iam.Released.Principal(lab.ClusterName))
	empty := e.AWS.Snapshot()
	e.Must(e.Podgate.RunBinary(e.Ctx, lab.ReleasedBinary))
	e.deploy(1, "web", "cart")
	old, added := e.ingress("web", rule("", "Prefix / web")), e.ingress("cart", rule("", "Prefix /cart cart"))
	e.Create(old)
	e.AwaitServing(e.app("web"))

	e.underLoad("/", func() {
		e.Must(e.Podgate.RunBinary(e.Ctx, lab.Binary))
		e.Create(added)
		e.AwaitServing(e.app("cart"))
		e.Eventually(func() error {
			if n := strings.Count(string(e.AWS.Snapshot()), clusterIDTag); n != 4 {
				return fmt.Errorf("%d of two groups and two rules have the cluster's ID", n)
			}
			return nil
		})
		e.Must(e.Podgate.RunBinary(e.Ctx, lab.ReleasedBinary))
		e.Must(e.Scale(e.Ctx, e.app("cart"), 2))
		e.AwaitServing(e.app("cart"))
		e.Must(e.Podgate.RunBinary(e.Ctx, lab.Binary))
		e.Must(e.Scale(e.Ctx, e.app("web"), 2))
		e.AwaitServing(e.app("web"))
	})
	if groups, rules := len(e.AWS.Calls("CreateTargetGroup")), len(e.AWS.Calls("CreateRule")); groups != 2 || rules != 2 {
		t.Errorf("%d groups and %d rules were made, want two of each", groups, rules)
	}
	e.Delete(old)
	e.Delete(added)
	e.AwaitGone(old)
	e.AwaitGone(added)
	e.asBefore(empty)
}
