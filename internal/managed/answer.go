package managed

import (
	"reflect"
	"slices"

	"github.com/podgate/podgate/internal/kube/topology"
	ingresssource "github.com/podgate/podgate/internal/source/ingress"
)

// answer is a Provision and what it was worked out for.
type answer struct {
	ingresssource.Provision
	asked question
}

// question is the part of an Ingress that decides which groups it has.
type question struct {
	uid, class        string
	managed, deleting bool
	routes            []topology.Route
}

func (o *Options) questionOf(ing *topology.Ingress) question {
	return question{uid: string(ing.UID), class: ing.ClassName, managed: o.manages(ing), deleting: ing.Deleting(), routes: ing.Routes}
}

func (q question) equal(other question) bool {
	return q.uid == other.uid && q.class == other.class && q.managed == other.managed && q.deleting == other.deleting &&
		slices.Equal(q.routes, other.routes)
}

// Provision implements [ingresssource.Provisioner].
func (p *Provisioner) Provision(ing *topology.Ingress) ingresssource.Provision {
	a, published := p.answerFor(ing.Key())
	asked := p.opts.questionOf(ing)
	switch {
	case a != nil && a.asked.equal(asked):
		return a.Provision
	case a != nil && a.Managed:
		// The old groups serve until a pass has seen the change.
		return ingresssource.Provision{Managed: true, Entries: a.Entries, Pending: true, Cleaning: ing.Deleting() || !asked.managed}
	case asked.managed || !published && p.opts.mayHaveLeft(ing) && p.hasManagedClass():
		return ingresssource.Provision{Managed: true, Pending: true, Cleaning: ing.Deleting() || !asked.managed}
	}
	return ingresssource.Provision{}
}

// mayHaveLeft reports whether an Ingress may have rules from a class that it left while podgate was down.
func (o *Options) mayHaveLeft(ing *topology.Ingress) bool {
	return ing.Finalized && ingresssource.StandingOf(&o.Scope, ing) == ingresssource.Foreign
}

func (p *Provisioner) answerFor(key topology.Key) (a *answer, published bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.answers[key], p.answers != nil
}

func (p *Provisioner) publish(done *pass) {
	answers := map[topology.Key]*answer{}
	var left []topology.Key
	for _, ing := range done.byTag {
		if a := ing.answer(); a.Managed || len(a.Notices) > 0 {
			answers[ing.Key()] = a
		} else if p.opts.mayHaveLeft(ing.Ingress) {
			left = append(left, ing.Key())
		}
	}
	p.mu.Lock()
	before := p.answers
	p.answers = answers
	p.mu.Unlock()

	if before == nil {
		for _, key := range left {
			p.opts.Changed(key)
		}
	}
	for key, a := range answers {
		if !reflect.DeepEqual(a, before[key]) {
			p.opts.Changed(key)
		}
	}
	for key := range before {
		if answers[key] == nil {
			p.opts.Changed(key)
		}
	}
	// An Ingress that changed during the pass may have been passed over, for having no answer yet.
	for key, a := range answers {
		if now := p.opts.Store.Ingresses.Get(key.Namespace, key.Name); now == nil || !a.asked.equal(p.opts.questionOf(now)) {
			p.signal()
		}
	}
}
