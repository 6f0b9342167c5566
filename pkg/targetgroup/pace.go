package targetgroup

import "time"

const (
	// maxBehind is how many groups may have removals outstanding, or about to be, before further
	// releases wait. Each costs one call, and AWS allows four a second.
	maxBehind = 12
	// releaseEcho is how long a release counts as a removal that has not been asked for yet.
	releaseEcho = time.Second
	// lateRemoval is the age at which a group's own removal holds back its releases.
	lateRemoval = 5 * time.Second
	// backlogLimit is the age at which a removal stops holding anything back. Its owner is gone by
	// then, and a removal that can never succeed must not stop all releases for good.
	backlogLimit = 2 * time.Minute
)

// pace tracks the removals that are outstanding in one account.
type pace struct {
	behind   map[*group]bool
	released map[string]time.Time
}

func (p *pace) note(g *group, behind bool) {
	if behind {
		p.behind[g] = true
	} else {
		delete(p.behind, g)
	}
}

// Release reports whether the caller may now act on a healthy target of this group in a way that
// makes an old one leave. It says no while removals are behind, in the group or across the account,
// so that old targets never leave faster than they can be deregistered. Ask again shortly.
func (m *Manager) Release(arn string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	busy := map[string]bool{}
	for other, at := range m.pace.released {
		if now.Sub(at) > releaseEcho {
			delete(m.pace.released, other)
		} else {
			busy[other] = true
		}
	}
	for g := range m.pace.behind {
		age, outstanding := g.oldestRemoval(now)
		if outstanding {
			busy[g.info.ARN] = true
		}
		if g.info.ARN == arn && age > lateRemoval {
			return false
		}
	}
	if len(busy) >= maxBehind && !busy[arn] {
		return false
	}
	m.pace.released[arn] = now
	return true
}

// oldestRemoval leaves out a group whose removals AWS refuses outright when it counts towards the
// account: that is the group's own trouble, and no sign of a shortage of calls.
func (g *group) oldestRemoval(now time.Time) (age time.Duration, outstanding bool) {
	for _, e := range g.active {
		if e.removing() && now.Sub(e.removeAt) < backlogLimit {
			age, outstanding = max(age, now.Sub(e.removeAt)), true
		}
	}
	return age, outstanding && !IsRefusal(g.remover.err)
}
