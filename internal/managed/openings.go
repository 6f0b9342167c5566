package managed

import (
	"fmt"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/managed/firewall"
)

// keepFirewall comes last in a pass, so that a port closes only after its last group has gone.
func (p *pass) keepFirewall() {
	if !p.wantsFirewall() && p.firewall.Idle() || p.groupList.at.IsZero() || p.readOnly {
		return
	}
	needs := map[string]firewall.Need{}
	for name, g := range p.aws.Groups {
		if p.ownsGroup(g) {
			needs[name] = p.needOf(name)
		}
	}
	result := p.firewall.Sync(p.ctx, needs)
	p.wakeAt(result.Next)
	for _, ing := range p.byTag {
		ing.hasGarbage = ing.hasGarbage || result.Revoking && ing.Deleting() && ing.asked.managed
		for _, g := range ing.groups {
			if err := result.Failures[g.Name]; err != nil {
				told := awsProblem(err.Err, fmt.Sprintf("cannot open port %d of security group %s to the load balancer", err.Port, err.Group))
				told.reason, told.notice = api.ReasonFirewallNotOpened, true
				ing.add(told)
			}
		}
	}
}

func (p *pass) wantsFirewall() bool {
	for _, c := range p.classes {
		if len(c.SecurityGroups) > 0 {
			return true
		}
	}
	return false
}

// needOf names one security group of the load balancer as the source; all its nodes are in each.
func (p *pass) needOf(name string) firewall.Need {
	wanted := p.wanted[name]
	b := p.aws.Balancers[wanted.balancer]
	if b == nil || len(b.SecurityGroups) == 0 {
		return firewall.Need{Unknown: true}
	}
	need := firewall.Need{Class: wanted.Class}
	for _, id := range p.classes[wanted.Class].SecurityGroups {
		for _, port := range wanted.Reached {
			need.Openings = append(need.Openings, firewall.Opening{Group: id, Source: b.SecurityGroups[0], Port: port})
		}
	}
	return need
}
