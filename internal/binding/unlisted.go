package binding

import (
	"maps"
	"sync"
	"time"

	"github.com/podgate/podgate/internal/kube/topology"
)

const (
	// SliceGrace is how long a ready pod may be missing from its Service's slices before that is news.
	SliceGrace = 10 * time.Second
	// unlistedMemory is how long an absence that nobody asks about is remembered.
	unlistedMemory = 5 * time.Minute
)

// unlisted times how long registered pods have been missing from slices that list other pods. That is
// how a zonal shift of the cluster takes pods out. A pod that moves between slices is missing for a moment.
type unlisted struct {
	mu sync.Mutex
	// byGroup is by the group's ARN, then by the target's owner.
	byGroup map[string]map[string]absence
	sweptAt time.Time
}

type absence struct{ since, asked time.Time }

// lasts notes whether a pod is missing now, and reports whether it has been for SliceGrace.
func (u *unlisted) lasts(group, owner string, missing bool) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	if now.Sub(u.sweptAt) > unlistedMemory {
		maps.DeleteFunc(u.byGroup, func(_ string, owners map[string]absence) bool {
			maps.DeleteFunc(owners, func(_ string, a absence) bool { return now.Sub(a.asked) > unlistedMemory })
			return len(owners) == 0
		})
		u.sweptAt = now
	}
	if !missing {
		delete(u.byGroup[group], owner)
		return false
	}
	if u.byGroup[group] == nil {
		u.byGroup[group] = map[string]absence{}
	}
	a, known := u.byGroup[group][owner]
	if a.asked = now; !known {
		a.since = now
	}
	u.byGroup[group][owner] = a
	return now.Sub(a.since) >= SliceGrace
}

// listed ends the absence of a claim's targets.
func (u *unlisted) listed(c *Claim) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if owners := u.byGroup[c.Group.ARN]; len(owners) > 0 {
		for i := range c.Targets {
			delete(owners, c.Targets[i].Owner)
		}
	}
}

// leftOut reports whether a binding's slices lack a pod. Slices that list no pod may have yet to be written.
func (r *Registry) leftOut(b *Binding, p *topology.Pod) bool {
	return len(r.Store.EndpointsOf(p, b.Service, b.Port, b.Group.IPv6)) == 0 && r.Store.HasEndpoints(b.Service, b.Port, b.Group.IPv6)
}
