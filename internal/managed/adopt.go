package managed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed/inventory"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// tagAgainAfter is how long podgate does without writing cluster IDs once AWS has refused one.
const tagAgainAfter = time.Hour

// evidence is what the targets of a group with no cluster ID say about whose it is.
type evidence struct {
	// ours are this cluster's pods or nodes. strangers are the others, unless they are unhealthy.
	ours, strangers int
	err             error
	first, at       time.Time
}

func (e *evidence) isOurs() bool { return e.ours > e.strangers }

// adopt finds what this cluster made before podgate wrote cluster IDs. The name in a tag proves
// nothing, since a clone has the same name and the same Ingresses. Its pods have other addresses.
func (p *pass) adopt() {
	found := map[string]*evidence{}
	for _, g := range p.aws.SortedGroups() {
		if !p.isUnclaimed(g) {
			continue
		}
		if found[g.ARN] = p.evidenceOf(g); found[g.ARN].isOurs() {
			p.adoptGroup(g)
		}
	}
	for _, b := range p.aws.Balancers {
		p.adoptRules(b, found)
	}
	p.evidence.age()
}

// isUnclaimed is limited to our load balancers' VPCs, since addresses repeat in others.
func (p *pass) isUnclaimed(g *inventory.Group) bool {
	return g.SameName && g.ClusterID == "" && !g.Ours && p.opts.serves(g.Class, g.Service.Namespace) &&
		slices.ContainsFunc(slices.Collect(maps.Values(p.aws.Balancers)), func(b *inventory.Balancer) bool { return b.VPC == g.VPC })
}

func (p *pass) adoptGroup(g *inventory.Group) {
	p.aws.AdoptGroup(g)
	p.log.Info("Adopted a target group that has no cluster ID", "name", g.Name)
	p.wakeAt(time.Now()) // Its load balancer may be one that has not been read.
}

// evidenceOf reads a group's targets once for each listing of the groups. While an Ingress that was
// served waits, it reads at growing intervals: the targets of pods that have gone soon turn unhealthy.
func (p *pass) evidenceOf(g *inventory.Group) *evidence {
	e := p.evidence.at(g.ARN)
	wasServed := slices.ContainsFunc(p.opts.Store.IngressesOf(g.Service), func(ing *topology.Ingress) bool { return len(ing.Hostnames) > 0 })
	isDue := func() bool {
		return (wasServed || e.err != nil) && p.isAfter(e.at.Add(max(readLag, e.at.Sub(e.first))))
	}
	if !e.at.Before(p.groupList.at) && !isDue() {
		return e
	}
	targets, err := p.aws.ReadTargets(p.ctx, g.ARN)
	if *e = (evidence{err: err, first: e.first, at: time.Now()}); e.first.IsZero() {
		e.first = e.at
	}
	here := p.targetsIn(g.Service.Namespace)
	for id, alive := range targets {
		if here[id] {
			e.ours++
		} else if alive {
			e.strangers++
		}
	}
	isDue()
	return e
}

// targetsIn returns the addresses of a namespace's pods, and the nodes' instance IDs.
func (p *pass) targetsIn(namespace string) map[string]bool {
	ids := map[string]bool{}
	for _, pod := range p.opts.Store.Pods.In(namespace) {
		for _, ip := range pod.IPs {
			ids[ip] = !pod.Finished || ids[ip] // An ended pod's address may be another cluster's by now.
		}
	}
	for _, node := range p.opts.Store.Nodes.All() {
		ids[node.InstanceID] = true
	}
	return ids
}

// adoptRules takes a rule with its groups, and a group with its rules. A rule that leads to no live
// target is taken if its Ingress shows that this cluster served it: a copy of an Ingress has no status.
func (p *pass) adoptRules(b *inventory.Balancer, found map[string]*evidence) {
	rules := b.Rules()
	usesOurGroup := func(r *inventory.Rule) bool {
		return slices.ContainsFunc(r.Groups, func(arn string) bool { g := p.aws.GroupByARN(arn); return g != nil && g.Ours })
	}
	mayServeOthers := func(r *inventory.Rule) bool {
		return slices.ContainsFunc(r.Groups, func(arn string) bool {
			e := found[arn]
			return e != nil && !e.isOurs() && (e.strangers > 0 || e.err != nil)
		})
	}
	shared := slices.ContainsFunc(rules, mayServeOthers)
	adoptedAny := slices.ContainsFunc(rules, func(r *inventory.Rule) bool { return p.aws.Adopted(r.ARN) })
	for _, r := range rules {
		if p.isNamesakes(r) && r.ClusterID == "" {
			ing := p.byTag[r.Tagged.Ingress]
			wasServed := ing != nil && ing.Finalized && (slices.Contains(ing.Hostnames, b.DNSName) || len(r.Groups) == 0 && adoptedAny)
			if usesOurGroup(r) || wasServed && !shared {
				p.aws.AdoptRule(r)
				p.wakeAt(time.Now())
			} else if wasServed && ing.class == nil {
				ing.pending = ing.pending || !p.isAfter(p.startedAt.Add(patience)) // It is leaving, and the rule may yet prove ours.
			}
		}
		for _, arn := range r.Groups {
			if g := p.aws.GroupByARN(arn); r.Ours() && g != nil && p.isUnclaimed(g) {
				p.adoptGroup(g)
			}
		}
	}
}

// isNamesakes reports whether a rule would be ours by the cluster's name, and is not known to be.
func (p *pass) isNamesakes(r *inventory.Rule) bool {
	namespace, _, _ := strings.Cut(r.Tagged.Ingress, "/")
	return r.SameName && !r.Ours() && p.opts.serves(r.Tagged.Class, namespace)
}

// tagAdopted writes the cluster's ID on one group or rule that was adopted or taken over. Nothing
// depends on that, since the next process can find the same evidence, so a refusal is only logged.
func (p *pass) tagAdopted() {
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
func (p *pass) nextToTag() (_ *reading, arn string, _ *inventory.Origin) {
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
