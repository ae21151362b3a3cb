package locks

import (
	"errors"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// reserveAfter is how long a hold lasts before its ttl is written to the
// roster, so that short holds never touch the disk.
const reserveAfter = 100 * time.Millisecond

type reservationState uint8

const (
	unreserved reservationState = iota
	proposed
	reserved
	away // made by an earlier member of this node; the coordinator has its keys
)

// reservations links claims to their records in the roster.
type reservations struct {
	recorded map[ids.Hold]*Claim // with a client
	kept     map[ids.Hold]*Claim // with none
	// young holds want a reservation once they are old enough, oldest first.
	young []*Claim
	// discarded holds have ended here but may still be in the roster.
	discarded map[ids.Hold]struct{}
	// rediscard is set when their removal must be asked for again, by a new member.
	rediscard bool
	broken    []BrokenBooking

	// returning holds are away or resuming, and wait to be reclaimed.
	returning  []*Claim
	reclaiming bool
}

func newReservations() reservations {
	return reservations{recorded: map[ids.Hold]*Claim{}, kept: map[ids.Hold]*Claim{}, discarded: map[ids.Hold]struct{}{}}
}

func (t *Table) wantsReservation(c *Claim) bool {
	return c.stage == holding && c.spec.TTL > t.config.Lease
}

func (t *Table) reserveLater(c *Claim) {
	switch {
	case !t.wantsReservation(c):
	case c.spec.ReserveAtOnce:
		t.reserve(c)
	default:
		t.young = append(t.young, c)
	}
}

func (t *Table) nextReserve() clock.Instant {
	if len(t.young) == 0 {
		return clock.Never
	}
	return t.young[0].since.Add(min(reserveAfter, t.config.Lease/4))
}

func (t *Table) reserveDue() {
	// Holds that have ended go too, so that a stream of short ones sets few timers.
	for len(t.young) > 0 && (t.young[0].stage != holding || t.now >= t.nextReserve()) {
		t.reserve(t.young[0])
		t.young[0] = nil
		t.young = t.young[1:]
	}
}

func (t *Table) reserve(c *Claim) {
	if c.stage != holding || c.reservation != unreserved || c.limit != 0 {
		return
	}
	t.host.Submit(t.propose(c), func(now clock.Instant, err error) {
		t.advance(now)
		defer t.settle()
		switch {
		case c.reservation != proposed:
		case err != nil:
			// The hold goes on under the bare lease.
			t.unreserve(c)
		default:
			c.reservation = reserved
			t.detach(c)
			t.extend(c)
			t.reviewReservation(c.id, t.roster.View())
		}
	})
}

// book turns a claim that has its keys into a booking.
func (t *Table) book(c *Claim) {
	t.record(c, t.propose(c), func() {
		if r := t.roster.View().Reservations[c.id]; !t.leased || r == nil || r.BrokenBy != "" {
			// The news is stale: the booking has ended, or may have. It queues again.
			t.rewind(c)
			if t.round != nil {
				t.seek(c)
			}
			return
		}
		t.hand(c, clock.Never)
		delete(t.recorded, c.id)
		c.stage, c.reservation, c.listener = kept, unreserved, nil
		t.kept[c.id] = c
		t.reviewReservation(c.id, t.roster.View())
	})
}

// bookingSlack allows for the time between the roster's stamp and the owner's being told.
const bookingSlack = 50 * time.Millisecond

// WithMargin is how long the roster keeps a booking of length d, so that it
// does not end early by its owner's clock, which may be 1% slower.
func WithMargin(d time.Duration) time.Duration {
	if d == 0 {
		return 0
	}
	return min(d+d/99+bookingSlack, api.MaxBooking)
}

// LessMargin is the time that an owner can count on, of what the roster has left.
func LessMargin(d time.Duration) time.Duration { return clock.LessDrift(d - bookingSlack) }

func (t *Table) propose(c *Claim) roster.Reserve {
	c.reservation = proposed
	t.recorded[c.id] = c
	r := roster.Reservation{
		ID: c.id, Machine: t.config.Name, TTL: c.spec.TTL, Booking: c.spec.Book,
		Owner: *c.caller, Note: c.spec.Note,
		Value: c.spec.Value, Rank: c.spec.Rank, NoPreempt: c.spec.NoPreempt,
	}
	for _, p := range c.parts {
		r.Keys = append(r.Keys, roster.Held{Key: p.request.Name, Mode: p.request.Mode})
	}
	return roster.Reserve{Reservation: r, For: WithMargin(c.spec.For)}
}

// unreserve has a claim's record, if it may have one, removed from the roster.
func (t *Table) unreserve(c *Claim) {
	if c.reservation == unreserved {
		return
	}
	c.reservation = unreserved
	delete(t.recorded, c.id)
	t.discard(c.id)
}

func (t *Table) discard(id ids.Hold) {
	t.discarded[id] = struct{}{}
	if t.round == nil {
		t.rediscard = true
		return
	}
	t.host.Submit(roster.Unreserve{ID: id}, func(_ clock.Instant, err error) {
		if err == nil || errors.Is(err, api.ErrNotHeld) {
			delete(t.discarded, id)
		} else {
			t.rediscard = true
		}
	})
}
