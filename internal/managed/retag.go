package managed

import (
	"context"
	"time"

	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// tagAgainAfter is how long podgate does without writing cluster IDs once AWS has refused one.
const tagAgainAfter = time.Hour

// TagAdopted writes the cluster's ID on one group or rule that was adopted or taken over. Nothing
// depends on that, since the next process can find the same evidence, so a refusal is only logged.
func (p *Pass) TagAdopted() {
	if p.readOnly || time.Now().Before(p.tagAgainAt) {
		return
	}
	r, arn, origin := p.nextToTag()
	if origin == nil {
		return
	}
	err := p.change(r, step{action: "write cluster ID", subject: arn}, func(ctx context.Context) error { return p.aws.TagAsOurs(ctx, arn, origin) })
	if targetgroup.IsDenied(err) || targetgroup.IsQuota(err) {
		p.tagAgainAt = time.Now().Add(tagAgainAfter)
	}
}

// nextToTag takes groups first, since a group vouches for its rules.
func (p *Pass) nextToTag() (_ *readState, arn string, _ *inventory.Origin) {
	for _, g := range p.aws.SortedGroups() {
		if p.ownsGroup(g) && g.ClusterID != p.clusterID {
			return &p.groupList, g.ARN, &g.Origin
		}
	}
	for _, b := range p.aws.Balancers {
		for _, l := range b.Listeners {
			for _, r := range p.ownRules(l) {
				if r.ClusterID != p.clusterID {
					return p.balancers[b.ARN], r.ARN, &r.Origin
				}
			}
		}
	}
	return nil, "", nil
}
