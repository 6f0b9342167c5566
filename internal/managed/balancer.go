package managed

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/managed/inventory"
)

func (p *pass) convergeBalancer(arn string) {
	if p.balancers[arn] == nil {
		p.balancers[arn] = &reading{}
	}
	r := p.balancers[arn]
	known := p.refresh(r, func() error { return p.aws.ReadBalancer(p.ctx, arn) })
	if !known || p.groupList.at.IsZero() {
		p.reportUnread(arn, cmp.Or(r.worthTelling(), p.groupList.worthTelling()))
		return
	}
	b := p.aws.Balancers[arn]
	for _, ing := range p.ingresses {
		for _, named := range ing.class.Listeners {
			if named.LoadBalancer == arn && !checkListener(ing, named.ARN, b.Listener(named.ARN)) {
				r.due = earlier(r.due, r.at.Add(time.Minute)) // It is being mended, perhaps.
				p.wakeAt(r.due)
			}
		}
	}
	for _, l := range b.Listeners {
		p.newListener(b, l).converge()
	}
}

// reportUnread keeps the targets of every Ingress that may have rules on a load balancer.
func (p *pass) reportUnread(balancer string, err error) {
	for _, ing := range p.byTag {
		c := p.classes[ing.ClassName]
		named := c != nil && slices.ContainsFunc(c.Listeners, func(l api.Listener) bool { return l.LoadBalancer == balancer })
		if named && ing.asked.managed || p.opts.mayHaveLeft(ing.Ingress) {
			if ing.pending = true; err != nil {
				ing.add(awsProblem(err, "cannot read load balancer "+balancer))
			}
		}
	}
}

// checkListener reports whether an Ingress may have rules on a listener, and otherwise tells it why not.
func checkListener(ing *ingress, arn string, l *inventory.Listener) bool {
	switch {
	case l == nil:
		ing.add(problem{reason: api.ReasonListenerNotFound, message: fmt.Sprintf(
			"listener %s does not exist: correct annotation %s of IngressClass %s", arn, api.AnnotationListeners, ing.ClassName)})
	case l.OwnedByLBC:
		ing.add(problem{reason: api.ReasonListenerOwnedByLBC, message: fmt.Sprintf(
			"listener %s belongs to AWS Load Balancer Controller, which deletes rules that it did not make: name another in IngressClass %s", arn, ing.ClassName)})
	default:
		return true
	}
	return false
}

// ensureGroup returns the group of a claim, and makes it if need be. With nil, the Ingress has been
// told why.
func (l *listener) ensureGroup(c claim) *inventory.Group {
	name := c.groupName(l.opts.Cluster, l.balancer.ARN)
	if name == "" {
		return nil
	}
	g, err := l.findOrCreateGroup(name)
	switch {
	case err != nil:
		l.fail(c, err, "cannot create target group "+name)
		return nil
	case !l.ownsGroup(g):
		c.by.add(problem{backend: c.backend, group: name, reason: api.ReasonGroupNameTaken, message: fmt.Sprintf(
			"target group %s exists without the tag %s=%s, so podgate will not use it: delete it", name, api.TagCluster, l.opts.Cluster)})
		l.groupList.due = earlier(l.groupList.due, l.groupList.at.Add(time.Minute))
		l.wakeAt(l.groupList.due)
		return nil
	}
	// With no pods there is no probe to follow, and the last one is the best guess.
	if spec := l.wanted[name].Spec; g.Check != spec.Check && !spec.Guessed {
		err = l.change(&l.groupList, step{"set health check", name}, func() error { return l.aws.SetCheck(l.ctx, g, spec) })
		if l.fail(c, err, "cannot change the health check of target group "+name); err == nil && l.opts.GroupChanged != nil {
			l.opts.GroupChanged(g.ARN)
		}
	}
	return g
}

func (l *listener) findOrCreateGroup(name string) (*inventory.Group, error) {
	if l.aws.Groups[name] == nil {
		create := func() error { return l.aws.CreateGroup(l.ctx, name, l.balancer.VPC, l.wanted[name].Spec) }
		if err := l.change(&l.groupList, step{"create group", name}, create); err != nil {
			return nil, err
		}
	}
	g := l.aws.Groups[name]
	return g, l.verify(g)
}

// verify reads the tags of a new group, which AWS may not find at first.
func (p *pass) verify(g *inventory.Group) error {
	if g.Verified {
		return nil
	}
	f := p.failures.at(step{"verify group", g.Name})
	if p.isAfter(f.retryAt) {
		if f.record(p.aws.VerifyGroup(p.ctx, g)); f.err == nil {
			return nil
		}
		if p.wakeAt(f.retryAt); f.count >= failuresToTell {
			p.groupList.doubt()
		}
	}
	return cmp.Or(f.worthTelling(), errLater)
}
