package locks

import (
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// renew takes in a lease of the current member.
func (t *Table) renew(lease roster.Lease) {
	if lease.Until <= max(t.now, t.lease.Until) {
		return
	}
	t.lease = lease
	t.host.Renewed(lease.Until)
	t.reviewDeadlines()
	if t.leased {
		return
	}
	t.leased = true
	for c := range t.claims.all() {
		if c.waiting() {
			c.listener.Stalled("")
		}
		t.seekIfIdle(c)
	}
}

// lapse ends the holds that followed the lease, and tells the waiters.
func (t *Table) lapse() {
	t.leased = false
	reason := t.roster.Reason()
	for c := range t.claims.all() {
		switch {
		case c.stage == holding && c.deadline == 0:
			t.expire(c, api.Errorf(api.ErrLost, "this machine's lease ran out: %s", reason))
		case c.waiting() && c.spec.Try:
			t.refuse(c, t.NoQuorum())
		case c.waiting():
			c.listener.Stalled(reason)
		}
	}
}

// reviewDeadlines moves, or enforces, the deadlines that holds have of their own.
func (t *Table) reviewDeadlines() {
	t.expiry = clock.Never
	t.timed = slices.DeleteFunc(t.timed, func(c *Claim) bool {
		if c.stage == holding && t.now >= c.deadline {
			t.expire(c, api.Errorf(api.ErrLost, "this machine was cut off for the whole ttl: %s", t.roster.Reason()))
		}
		if c.stage != holding {
			return true
		}
		t.extend(c)
		return false
	})
}

// extend moves a hold's own deadline as far as the last renewal allows.
func (t *Table) extend(c *Claim) {
	deadline := t.lease.Until
	if c.reservation == reserved {
		deadline = t.lease.Sent.Add(clock.LessDrift(c.spec.TTL))
	}
	if c.limit != 0 {
		deadline = min(deadline, c.limit)
	}
	if c.reservation != away && t.lease.Until != 0 && deadline > c.deadline {
		c.deadline = deadline
		c.listener.Extended(deadline)
	}
	t.expiry = min(t.expiry, c.deadline)
}

// detach gives a hold a deadline of its own, starting from the lease's.
func (t *Table) detach(c *Claim) {
	if c.deadline == 0 {
		c.deadline = t.lease.Until
		t.timed = append(t.timed, c)
		t.expiry = min(t.expiry, c.deadline)
	}
}

// revoke tells a holder to stop. The keys stay held until it releases them or its deadline passes.
func (t *Table) revoke(c *Claim, cause error) {
	if c.stage != holding || c.limit != 0 {
		return
	}
	t.detach(c)
	c.limit = max(c.deadline, t.now.Add(c.spec.Grace))
	t.lost++
	c.listener.Revoked(cause, c.deadline)
	if c.spec.Kind == api.Election {
		t.leaveContest(c)
	}
}

// expire ends a hold whose time is up.
func (t *Table) expire(c *Claim, cause error) {
	if c.limit == 0 {
		t.lost++
		c.listener.Revoked(cause, t.now)
	}
	t.end(c)
}

// Evict breaks the hold with the given token, if it is still here.
func (t *Table) Evict(now clock.Instant, fence ids.Stamp, by string) {
	t.advance(now)
	for c := range t.claims.all() {
		if c.id.Fence == fence {
			t.revoke(c, errBroken(by))
		}
	}
	t.settle()
}

func errBroken(by string) error {
	return api.Errorf(api.ErrBroken, "the hold was broken by %q: ask them before you take it again", by)
}

// Stop refuses all waiters and revokes the holds. Unless forGood, holds with a
// ttl are left for the peer's next start.
func (t *Table) Stop(now clock.Instant, forGood bool) {
	t.advance(now)
	t.stopping = true
	for c := range t.claims.all() {
		switch {
		case c.waiting():
			t.refuse(c, errStopping())
		case c.stage == resuming && forGood:
			t.turnAway(c, errStopping())
		case forGood || !t.wantsReservation(c):
			t.revoke(c, api.Errorf(api.ErrLost, "this machine's peer is stopping: start it again with `peer up`"))
		default:
			t.reserve(c)
		}
	}
	t.settle()
}

// Drained reports, after Stop, that nothing here depends on the lease any more.
func (t *Table) Drained() bool {
	for c := range t.claims.all() {
		if c.stage == holding && (c.limit != 0 || c.reservation < reserved) {
			return false
		}
	}
	return !t.leased || len(t.discarded) == 0
}
