package targetgroup

import (
	"errors"
	"time"
)

// entry is one address of a group: what is wanted there, whose it is, and what AWS said of it.
type entry struct {
	addr Address

	// want points to claimed, or is nil. It is writable unless all its claims only observe.
	want     *Target
	claimed  Target
	writable bool
	wantedBy string

	tenure

	// present is the belief that the address is registered and not draining.
	present bool
	// seen is the last read that counts: one that began after our last write of the address.
	seen Status
	// writtenAt is when that write returned. inFlight is set during it.
	writtenAt time.Time
	inFlight  bool
	// vacatedAt is when an earlier registration of the address last ended. Its health may come back
	// with it for as long as it drains.
	vacatedAt time.Time
	// saved is this address in the stored ledger record.
	saved RecordedTarget
	told  told
	// active is set while the entry is in its group's list of that name.
	active bool
}

// tenure is the part of an entry that belongs to one owner and ends with it.
type tenure struct {
	owner, claimant string
	// ours is set for a target that we registered, adopted or are about to register.
	ours bool
	// untouched is set while it is certain that no call of ours has registered it.
	untouched bool
	// inherited is set for a target from the ledger until it is claimed.
	inherited bool
	// goneAlready is set for an inherited target that a read missed before any write of ours: the
	// ledger lags removals, so its last writer may have removed it.
	goneAlready bool
	// claimedAt is when the owner was last found claimed after not being so.
	claimedAt time.Time

	// doubtSince is set while a "healthy" may be an earlier owner's. It is the time since which the
	// address has surely been registered with this owner behind it.
	doubtSince time.Time
	// absentBefore is set once a doubted target has been missing from a read.
	absentBefore bool
	// verifyAt asks for a read from then on, to confirm that the target really is registered.
	verifyAt time.Time
	// redrained is set when we registered the address while it may have been draining.
	redrained bool
	// notInUseAt is when AWS began to answer NotInUse.
	notInUseAt time.Time
	clock      healthClock

	// droppedAt is when the owner was first found unclaimed; removeAt is when it was condemned.
	droppedAt, removeAt time.Time
	fate                Fate

	attempt
}

// told is what the caller last heard of an entry.
type told struct {
	owner, reason, fault string
	state                State
	shifted              bool
}

// longestDrain is the most that a group's deregistration delay can be.
const longestDrain = time.Hour

func (g *group) entry(addr Address) *entry {
	e := g.entries[addr]
	if e == nil {
		e = &entry{addr: addr}
		g.entries[addr] = e
	}
	return e
}

// held reports whether the address is held for the owner that is wanted there.
func (e *entry) held() bool { return e.want != nil && e.want.Owner == e.owner }

func (e *entry) removing() bool { return !e.removeAt.IsZero() }

func (e *entry) healthy() bool { return e.seen.State == Healthy && e.doubtSince.IsZero() }

// serving reports whether the load balancer sends requests to the owner.
func (e *entry) serving() bool { return e.healthy() && !e.seen.ZonalShift }

// assign gives free addresses to the owners wanted there.
func (g *group) assign(now time.Time) {
	for _, e := range g.active {
		switch {
		case e.inFlight, e.want == nil:
		case e.held():
			g.keep(e, now)
		case !e.ours && !g.listedAt.IsZero():
			e.beginTenure(now)
			g.keep(e, now)
		}
	}
}

// beginTenure hands the address to its wanted owner. It needs a complete read of the group, which
// is the only way to know whether the address has a past.
func (e *entry) beginTenure(now time.Time) {
	if e.owner != "" {
		e.vacatedAt = now // An observed target was replaced before it was seen to leave.
	}
	// Where somebody else registers, anything may have happened since the last read.
	hasPast := !e.writable || !e.vacatedAt.IsZero() || e.seen.State == Draining || e.present && e.seen.State != Initial
	e.tenure = tenure{owner: e.want.Owner, untouched: !e.present, notInUseAt: now, clock: healthClock{absentAt: now}}
	if hasPast {
		e.doubtSince = now
	}
	if e.present {
		e.verifyAt = now.Add(readLag)
		e.clock = healthClock{}
	}
}

// keep renews the tenure of a claimed owner.
func (g *group) keep(e *entry, now time.Time) {
	if e.claimedAt.IsZero() {
		e.claimedAt = now
	}
	if !e.droppedAt.IsZero() && !e.inherited {
		e.seen, e.claimedAt, e.attempt = Status{}, now, attempt{zone: e.zone} // Its health is from before it dropped out.
	}
	e.droppedAt, e.removeAt, e.claimant = time.Time{}, time.Time{}, e.wantedBy
	e.inherited, e.goneAlready = false, false
	if e.writable && !e.ours {
		e.ours, e.zone = true, g.zoneStep.zone(e.want)
		if e.present && e.seen.Zone == allZones {
			e.zone = allZones
		}
	}
	if e.ours && !g.mayWrite() {
		e.ours = false // Only observers are left, so the target has passed to whoever they observe.
	}
}

// endTenure records that the address is out of the group.
func (g *group) endTenure(e *entry, now time.Time) {
	if e.fate == Leaving && e.owner != "" && !e.untouched && !e.goneAlready {
		g.m.notify(Event{Kind: Deregistered, ARN: g.info.ARN, Owner: e.owner, Claimant: e.claimant})
	}
	if e.removing() && !e.untouched && !e.goneAlready {
		g.m.pace.newestDone = later(g.m.pace.newestDone, e.removeAt)
		g.zones.left(e)
	}
	if !e.untouched || !e.doubtSince.IsZero() {
		e.vacatedAt = now
	}
	e.tenure, e.present, e.seen = tenure{}, false, Status{}
}

func (g *group) status(e *entry) Status {
	var s Status
	if e.held() {
		s = e.seen
		s.Registered, s.HealthyAt = e.clock.presentAt, e.clock.healthyAt
	}
	switch {
	case s.State == Healthy && !e.healthy():
		s.State = Probation
	case s.NotInUse():
		s = g.explainNotInUse(e, s)
	}
	if s.State != Healthy {
		s.Err = g.obstacle(e)
	}
	return s
}

// explainNotInUse tells a missing load balancer from a zone that is not enabled. Only a description
// read after the answer can: a load balancer may have been attached since the last one.
func (g *group) explainNotInUse(e *entry, s Status) Status {
	info, current := g.info, true
	if d := g.m.opts.Directory; d != nil {
		info, current = d.current(g.info, e.notInUseAt, g.wake)
	}
	switch {
	case !current:
		return Status{}
	case info.LoadBalancer == "":
		s.State = Unattached
	}
	return s
}

func (g *group) obstacle(e *entry) error {
	tasks := []*backoff{&g.reader.backoff}
	switch {
	case !e.held():
		tasks = append(tasks, &g.remover.backoff)
	case !e.present && e.writable:
		tasks = []*backoff{&e.refusal, &g.saver.backoff, &g.adder.backoff, &g.reader.backoff}
	}
	for _, t := range tasks {
		if err := t.persistent(); err != nil {
			return err
		}
	}
	return nil
}

// report tells the caller of each waiting target whose status changed.
func (g *group) report() {
	for _, e := range g.active {
		if e.want == nil || !e.want.Waiting {
			e.told = told{}
			continue
		}
		s := g.status(e)
		now := told{owner: e.want.Owner, state: s.State, shifted: s.ZonalShift, reason: string(s.Reason), fault: faultKind(s.Err)}
		if now != e.told {
			e.told = now
			g.m.notify(Event{Kind: StatusChanged, ARN: g.info.ARN, Owner: now.owner, Claimant: e.wantedBy})
		}
	}
}

func faultKind(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ErrLedger):
		return "ledger"
	}
	return "aws " + Code(err)
}

// forgettable reports whether an unclaimed address has no owner, registration, record or past.
func (e *entry) forgettable(now time.Time) bool {
	return e.owner == "" && e.saved.Owner == "" && !e.present && e.seen.State != Draining && now.Sub(e.vacatedAt) > longestDrain
}
