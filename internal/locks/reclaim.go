package locks

import (
	"maps"
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// Resume takes back, for a client, a reserved hold that an earlier start of
// this peer granted. The listener's Extended confirms it and Revoked ends it.
func (t *Table) Resume(now clock.Instant, fence ids.Stamp, caller *api.Caller, l api.Listener) (Handle, error) {
	t.advance(now)
	defer t.settle()
	if t.stopping {
		return Handle{}, errStopping()
	}
	if len(t.returning) >= roster.MaxReservations {
		return Handle{}, api.Errorf(api.ErrLimit, "%d holds are waiting to be taken back, the limit: see `peer status`", len(t.returning))
	}
	c := &Claim{caller: caller, listener: l, weight: 1, stage: resuming, id: ids.Hold{Node: t.config.Node, Fence: fence}}
	t.add(c)
	t.returning = append(t.returning, c)
	if !t.reclaiming { // or that one's outcome does it
		t.reclaim()
	}
	return c.handle(), nil
}

// sendAway parts a reserved hold from its keys when its member has gone. The
// holder goes on until its deadline, since the next view's coordinator has them.
func (t *Table) sendAway(c *Claim) {
	t.dropParts(c)
	if c.reservation != away {
		c.reservation = away
		t.returning = append(t.returning, c)
	}
}

// reclaim asks the roster for the returning holds whose old member has been expelled.
func (t *Table) reclaim() {
	if !t.leased || t.round == nil {
		return
	}
	t.discardAgain()
	view := t.roster.View()
	var wanted []ids.Hold
	t.returning = slices.DeleteFunc(t.returning, func(c *Claim) bool {
		r := view.Reservations[c.id]
		if c.reservation == unreserved && c.spec.TTL == 0 {
			t.recognise(c, r)
		}
		if c.reservation != away {
			return true
		}
		if r != nil && c.limit == 0 && keeper(r, view, 0) == 0 {
			wanted = append(wanted, c.id)
		}
		return false
	})
	if len(wanted) > 0 && !t.reclaiming {
		t.reclaiming = true
		t.host.Submit(roster.Reclaim{IDs: wanted}, func(_ clock.Instant, err error) {
			// After a failure the next renewal tries again, so that this cannot spin.
			if t.reclaiming = false; err == nil {
				t.reclaim()
				t.settle()
			}
		})
	}
}

// recognise ties a resuming claim to its reservation, or ends it.
func (t *Table) recognise(c *Claim, r *roster.Reservation) {
	_, discarded := t.discarded[c.id]
	valid := r != nil && !r.Booking && r.Owner.UID == c.caller.UID && t.recorded[c.id] == nil && !discarded
	switch {
	case c.stage == ended:
		// Released before the peer had a view to check it against.
		if valid {
			t.discard(c.id)
		}
	case !valid:
		t.expire(c, whyGone(nil))
	default:
		c.describe(r)
		c.reservation = away
		t.recorded[c.id] = c
		t.reviewReservation(c.id, t.roster.View())
	}
}

// turnAway tells a resuming holder to stop. Its work still runs, on a deadline
// that this start of the peer does not know, so the reservation stays until the
// holder releases it or a whole ttl has passed.
func (t *Table) turnAway(c *Claim, cause error) {
	if c.limit == 0 {
		c.limit = t.now.Add(c.spec.TTL)
		c.deadline = c.limit
		t.lost++
		c.listener.Revoked(cause, t.now)
	}
}

// welcomeBack makes a reclaimed hold this member's.
func (t *Table) welcomeBack(c *Claim) {
	c.reservation = reserved
	t.extend(c) // first, since a leader may be deposed at once, and keeps its deadline
	if c.stage == resuming {
		c.stage = holding
		t.timed = append(t.timed, c)
		if c.spec.Kind == api.Election && c.limit == 0 {
			t.joinContest(c)
		}
	}
}

// discardAgain repeats the removals that an earlier member did not see through.
func (t *Table) discardAgain() {
	if !t.rediscard {
		return
	}
	t.rediscard = false
	for _, id := range slices.SortedFunc(maps.Keys(t.discarded), compareHolds) {
		t.discard(id)
	}
}
