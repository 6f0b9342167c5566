package managed

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/kube/topology"
	"github.com/podgate/podgate/internal/managed/route"
)

// maxRoutes is five times the rules that a load balancer takes by default.
const maxRoutes = 500

// claim is an Ingress's wish for a rule.
type claim struct {
	match route.Match
	by    *ingress
	*backend
}

// everything is the match of a default backend that is not confined to a host.
var everything = route.Match{Kind: route.Default}

func (ing *ingress) readClaims(reader *backendReader) {
	if len(ing.Routes) > maxRoutes {
		ing.frozen = true
		ing.add(problem{reason: api.ReasonUnsupportedRoute, message: fmt.Sprintf(
			"the Ingress has %d paths and the limit is %d, so its rules stay as they are: use fewer, shorter prefixes", len(ing.Routes), maxRoutes)})
		return
	}
	backends := map[topology.Backend]*backend{}
	for _, r := range ing.Routes {
		if backends[r.Backend] == nil {
			backends[r.Backend] = reader.read(ing, r.Backend)
		}
		if r.Default {
			ing.claimDefault(backends[r.Backend])
		} else {
			ing.claimPath(r, backends[r.Backend])
		}
	}
	slices.SortStableFunc(ing.claims, func(a, b claim) int { return route.Compare(a.match, b.match) })
}

func (ing *ingress) claimPath(r topology.Route, b *backend) {
	kind := route.Prefix
	if r.PathType == networkingv1.PathTypeExact {
		kind = route.Exact
	}
	match, err := route.New(r.Host, kind, r.Path)
	switch {
	case !ing.class.Hosts.Allows(ing.Namespace, r.Host):
		ing.refuseHost(match, b)
	case err != nil:
		ing.add(problem{backend: b, reason: api.ReasonUnsupportedRoute, message: fmt.Sprintf("no rule is made for %s: %v", match, err)})
	default:
		ing.claims = append(ing.claims, claim{match: match, by: ing, backend: b})
	}
}

// claimDefault confines the default backend to the Ingress's own hosts unless it may have them all.
func (ing *ingress) claimDefault(b *backend) {
	var perHost []claim
	hosts := slices.Clone(ing.BareHosts)
	for _, r := range ing.Routes {
		hosts = append(hosts, r.Host)
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		match, err := route.New(host, route.Default, "")
		if err == nil && host != "" && ing.class.Hosts.Allows(ing.Namespace, host) {
			perHost = append(perHost, claim{match: match, by: ing, backend: b})
		}
	}
	switch {
	case ing.class.Hosts.Allows(ing.Namespace, ""):
		ing.claims, ing.fallbacks = append(ing.claims, claim{match: everything, by: ing, backend: b}), perHost
	case len(perHost) > 0:
		ing.claims = append(ing.claims, perHost...)
	default:
		ing.refuseHost(everything, b)
	}
}

func (ing *ingress) refuseHost(match route.Match, b *backend) {
	what, grant := "host "+match.Host, match.Host
	if match.Host == "" {
		what, grant = "requests for any host", "*"
	}
	ing.add(problem{backend: b, reason: api.ReasonHostNotAllowed, message: fmt.Sprintf(
		"no rule is made for %s: namespace %s may not claim %s. An administrator can add %s=%s to annotation %s of IngressClass %s",
		match, ing.Namespace, what, ing.Namespace, grant, api.AnnotationHosts, ing.ClassName)})
}

// settle returns the winning claims, those of the oldest Ingress first, and tells the losers.
// holders are the Ingresses that have the rules now. A holder's claim is the oldest, whatever the
// age of its Ingress: otherwise an edit to an old Ingress could take a route that is in use.
func settle(ingresses []*ingress, holders map[route.Match]*ingress) (won []claim) {
	winners := map[route.Match]*ingress{}
	for match, holder := range holders {
		wants := func(c claim) bool { return c.match == match }
		if holder.frozen || slices.Contains(ingresses, holder) && slices.ContainsFunc(slices.Concat(holder.claims, holder.fallbacks), wants) {
			winners[match] = holder
		}
	}
	taken := map[route.Match]claim{}
	contest := func(c claim) {
		if winners[c.match] == nil {
			winners[c.match] = c.by
		}
		if first, found := taken[c.match]; winners[c.match] != c.by || found && first.backend != c.backend {
			c.lose(winners[c.match])
		} else if !found {
			taken[c.match], won = c, append(won, c)
		}
	}
	for _, ing := range ingresses {
		for _, c := range ing.claims {
			contest(c)
		}
		if winners[everything] != ing {
			for _, c := range ing.fallbacks {
				contest(c)
			}
		}
	}
	return won
}

func (c claim) lose(winner *ingress) {
	message := fmt.Sprintf("no rule is made for %s: Ingress %s claimed it first. Remove it from one of the two", c.match, winner.Key())
	switch {
	case winner == c.by:
		message = fmt.Sprintf("the Ingress lists %s twice, and the first backend gets it: remove one", c.match)
	case c.match == everything && len(c.by.fallbacks) > 0:
		message = fmt.Sprintf("the default backend serves only this Ingress's own hosts: Ingress %s claimed the rest first", winner.Key())
	}
	// A copy of the winner's route, as in a rename, is served all the same.
	isCopy := winner != c.by && winner.Namespace == c.by.Namespace && slices.ContainsFunc(slices.Concat(winner.claims, winner.fallbacks), func(theirs claim) bool {
		return theirs.match == c.match && theirs.Service == c.Service && theirs.number == c.number
	})
	c.by.add(problem{backend: c.backend, reason: api.ReasonRouteConflict, message: message, notice: isCopy})
}
