package targetgroup

import (
	"slices"
	"time"
)

const (
	// A caller that pacing turned down should ask again after soonestRetry, and a retryStep later for each
	// group ahead of it beyond the first few.
	soonestRetry, retryStep, latestRetry = 300 * time.Millisecond, 150 * time.Millisecond, 3 * time.Second
	firstFew                             = 4
	// placeGrace is how much longer a place is kept for a caller that has not asked again.
	placeGrace = time.Second
)

// line has one tenant's groups that wait for a reservation, in the order in which they first asked.
// Without it, each free slot would go to whoever happened to ask next, and some would wait many times as long.
type line []place

type place struct {
	arn string
	// retryAt is when its caller was told to ask again.
	retryAt time.Time
}

// ahead returns those that go before a group: all, if it has no place.
func (l line) ahead(arn string) line {
	if i := slices.IndexFunc(l, func(p place) bool { return p.arn == arn }); i >= 0 {
		return l[:i]
	}
	return l
}

// retryAfter is for the group behind all of these.
func (l line) retryAfter() time.Duration {
	return min(soonestRetry+time.Duration(max(0, len(l)-firstFew))*retryStep, latestRetry)
}

// wait gives a group a place, or renews the one that it has.
func (p *pace) wait(tenant, arn string, now time.Time) {
	l := p.lines[tenant]
	ahead := l.ahead(arn)
	if len(ahead) == len(l) {
		l = append(l, place{})
	}
	l[len(ahead)] = place{arn: arn, retryAt: now.Add(ahead.retryAfter())}
	p.lines[tenant] = l
}

// leave takes places out of a tenant's line.
func (p *pace) leave(tenant string, gone func(place) bool) {
	if p.lines[tenant] = slices.DeleteFunc(p.lines[tenant], gone); len(p.lines[tenant]) == 0 {
		delete(p.lines, tenant)
	}
}

// dropLapsed takes out the places of callers that have not asked again.
func (p *pace) dropLapsed(tenant string, now time.Time) {
	p.leave(tenant, func(at place) bool { return now.Sub(at.retryAt) > placeGrace })
}

// RetryAfter says when to ask again for the groups that [Manager.ReserveRemovals] has just turned down.
// A caller that comes much later loses its place.
func (m *Manager) RetryAfter(arns ...string) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(arns) > 0 {
		l := m.pace.lines[m.tenantOf(arns[0])]
		if ahead := l.ahead(arns[0]); len(ahead) < len(l) {
			return ahead.retryAfter()
		}
	}
	return soonestRetry
}

// Queued returns how many groups of a group's tenant wait their turn with a new target: for the budget
// to admit a read of its health, or for [Manager.ReserveRemovals] to say yes.
func (m *Manager) Queued(arn string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	tenant := m.tenantOf(arn)
	m.pace.dropLapsed(tenant, time.Now())
	queued := len(m.pace.lines[tenant])
	for _, g := range m.groups {
		if g.tenant.name == tenant && g.reader.requeue != nil && slices.ContainsFunc(g.active, (*entry).awaitsHealth) {
			queued++
		}
	}
	return queued
}

func (e *entry) awaitsHealth() bool {
	return e.isWanted() && e.want.Waiting && e.present() && !e.healthy()
}
