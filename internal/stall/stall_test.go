package stall_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/stall"
	"github.com/podgate/podgate/pkg/targetgroup"
)

func gone(namespace, kind string, overtaken bool) targetgroup.Unremoved {
	return targetgroup.Unremoved{
		ARN:       "arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/web/1",
		Owner:     namespace + "/web-0/uid",
		Requester: kind + "/" + namespace + "/web",
		Since:     time.Now(),
		Overtaken: overtaken,
	}
}

func TestAnotherReplicaHearsWhoMustWait(t *testing.T) {
	const lbc, autoMode = "targetgroupbinding", "targetgroupbinding.eks.amazonaws.com"
	var many []targetgroup.Unremoved
	for i := range 500 {
		many = append(many, gone(fmt.Sprint("team", i), lbc, true))
	}
	for name, c := range map[string]struct {
		unremoved []targetgroup.Unremoved
		// want is how the cause begins for the namespace shop, and empty for no stall.
		want string
	}{
		"all is well":               {},
		"its own pod":               {[]targetgroup.Unremoved{gone("shop", lbc, true)}, "AWS Load Balancer Controller has not deregistered pod shop/web-0"},
		"behind Auto Mode":          {[]targetgroup.Unremoved{gone("shop", autoMode, true)}, "EKS Auto Mode has not"},
		"LBC has done nothing more": {[]targetgroup.Unremoved{gone("bank", lbc, false)}, "AWS Load Balancer Controller has not deregistered pod bank/web-0"},
		"another tenant's trouble":  {unremoved: []targetgroup.Unremoved{gone("bank", lbc, true)}},
		"its own pod is named":      {[]targetgroup.Unremoved{gone("bank", lbc, false), gone("shop", lbc, true)}, "AWS Load Balancer Controller has not deregistered pod shop/"},
		"too many to list":          {many, "AWS Load Balancer Controller"},
	} {
		t.Run(name, func(t *testing.T) {
			var leader, other stall.Board
			leader.Lead(func() []stall.Stall { return stall.Find(topology.NewStore(), c.unremoved) })
			text := leader.Publish()
			other.Hear(text)
			have := ""
			if s := other.For("shop"); s != nil {
				have = s.Problem().Cause
			}
			if !strings.HasPrefix(have, c.want) || c.want == "" && have != "" || len(text) > 8<<10 {
				t.Errorf("have %q from %d bytes, want %q", have, len(text), c.want)
			}
		})
	}
}
