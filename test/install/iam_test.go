package install

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
	"github.com/podgate/podgate/test/lab/labtest"
	"github.com/podgate/podgate/test/lab/lbc"
)

// statement has only what deploy/iam uses. Decoding fails on anything else, which allows could misjudge.
type statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        struct{ Null map[string]string }
}

type policy []statement

func loadPolicy(file string, placeholders ...string) policy {
	text := must(os.ReadFile(root + "deploy/iam/" + file))
	text = []byte(strings.NewReplacer(append(placeholders, "CLUSTER_NAME", lab.ClusterName)...).Replace(string(text)))
	var document struct {
		Version   string
		Statement policy
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return must(&document, decoder.Decode(&document)).Statement
}

func (p policy) allows(aws *elbsim.Sim, call elbsim.Call) bool {
	// Describe calls have no resource of their own in IAM.
	resource := "*"
	if !strings.HasPrefix(call.Action, "Describe") {
		resource = call.ARNs[0]
	}
	return slices.ContainsFunc(p, func(s statement) bool {
		for key, absent := range s.Condition.Null {
			if _, tagged := aws.Tags(resource)[strings.TrimPrefix(key, "aws:ResourceTag/")]; tagged != (absent == "false") {
				return false
			}
		}
		return s.Effect == "Allow" && slices.Contains(s.Action, call.Service+":"+call.Action) &&
			slices.ContainsFunc(s.Resource, func(pattern string) bool {
				return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(resource)
			})
	})
}

// enforce makes the simulator refuse what the policy does not allow podgate. At the end of the
// test, podgate must have been refused nothing, and have used every action.
func enforce(e *labtest.Env, p policy) {
	e.AWS.SetHook(func(call elbsim.Call) elbsim.Fault {
		if call.Caller == lab.Caller && !p.allows(e.AWS, call) {
			e.T.Errorf("the policy does not allow %s on %v", call.Action, call.ARNs)
			return elbsim.Fault{Code: "AccessDenied"}
		}
		return elbsim.Fault{}
	})
	e.Must(e.Podgate.StartAll(e.Ctx))
	e.T.Cleanup(func() {
		calls := e.Podgate.AWSCalls(time.Time{})
		for _, s := range p {
			for _, action := range s.Action {
				if !slices.ContainsFunc(calls, func(c elbsim.Call) bool { return c.Service+":"+c.Action == action }) {
					e.T.Errorf("the policy allows %s, which podgate never called", action)
				}
			}
		}
	})
}

func TestBoundPolicyFitsTheCalls(t *testing.T) {
	e := labtest.New(t, labtest.Stopped())
	p := loadPolicy("bound.json")
	enforce(e, p)
	app := e.Deploy("web", 2)
	e.AwaitServing(app)
	e.Must(e.Roll(e.Ctx, app))
	e.AwaitServing(app)

	// Consent is withdrawn by emptying the tag, which still lets podgate remove its targets.
	e.AWS.Tag(app.Group, lab.AllowTag, "")
	e.Delete(lab.Ingress(e.NS, "web", ""))
	e.AwaitRegistered(app.Group)

	foreign := e.AWS.AddGroup(elbsim.GroupSpec{Name: "foreign", Tags: map[string]string{"podgate.io/allow/other": e.NS}})
	for _, action := range []string{"RegisterTargets", "DeregisterTargets"} {
		if p.allows(e.AWS, elbsim.Call{Service: elbsim.ServiceELB, Action: action, ARNs: []string{foreign}}) {
			t.Errorf("the policy allows %s on another cluster's group", action)
		}
	}
}

func TestCompanionPolicyFitsTheCalls(t *testing.T) {
	e := labtest.New(t, labtest.Stopped(), labtest.Flags("--companion"))
	e.StartLBC(lbc.StandInOptions{})
	enforce(e, loadPolicy("companion.json"))
	app := lab.App{Namespace: e.NS, Name: "web", Group: e.NewGroup("web")}
	e.Create(lab.Service(e.NS, "web"), lbc.Binding(e.NS, "web", app.Group), lab.Deployment(e.NS, "web", 1))
	e.AwaitServing(app)
	e.Must(e.Roll(e.Ctx, app))
	e.AwaitServing(app)
}

func TestAssumeRolePolicyFitsTheCalls(t *testing.T) {
	e := labtest.New(t, labtest.Stopped())
	config := e.AWS.Config()
	config.Account = "444455556666"
	other := elbsim.New(config)
	role := e.AWS.AddRole(other, "podgate", "")
	group := other.AddGroup(elbsim.GroupSpec{Name: "web", HealthPath: "/healthz", IntervalSeconds: 1, Tags: map[string]string{lab.AllowTag: e.NS}})
	e.Podgate.Flags = append(e.Podgate.Flags, "--allowed-role="+role)
	enforce(e, loadPolicy("assume-role.json", "ALLOWED_ROLE_ARN", role))
	pod := lab.Pod(e.NS, "web")
	e.Create(lab.Service(e.NS, "web"), lab.Ingress(e.NS, "web", group), pod)
	e.AwaitOpen(pod, "TargetHealthy")
}
