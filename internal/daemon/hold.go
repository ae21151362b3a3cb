package daemon

import (
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
)

const maxOwners = 64

// hold is one claim in the engine, from its request on. It passes what becomes
// of it to each of its owners. The daemon's mutex guards it.
type hold struct {
	claim  engine.Claim
	first  owner // saves an allocation; its session stays set
	owners *owner

	fence    ids.Stamp // zero until it is granted
	deadline clock.Instant
	booked   string // the name, once a booking is granted
	revoked  error
	absent   *absentOwners

	booking, joinable bool
	fixed             bool // the deadline no longer follows the lease
}

// absentOwners stands for those who owned a hold before the peer restarted,
// and may still be at work without having come back.
type absentOwners struct {
	until clock.Instant // no deadline that they were given is later; zero until known
	timer *time.Timer
}

// owner is one session's part in a hold: a local.Claim.
type owner struct {
	hold       *hold
	session    *session
	listener   local.Listener // nil once it is unlinked
	prev, next *owner         // in the session
	sibling    *owner         // in the hold
}

func (h *hold) daemon() *Daemon { return h.first.session.daemon }

func (h *hold) adopt(o *owner, s *session, l local.Listener) {
	*o = owner{hold: h, session: s, listener: l, next: s.owners, sibling: h.owners}
	if o.next != nil {
		o.next.prev = o
	}
	s.owners, h.owners = o, o
}

func (o *owner) unlink() {
	if o.listener == nil {
		return
	}
	if o.prev == nil {
		o.session.owners = o.next
	} else {
		o.prev.next = o.next
	}
	if o.next != nil {
		o.next.prev = o.prev
	}
	at := &o.hold.owners
	for *at != o {
		at = &(*at).sibling
	}
	*at = o.sibling
	o.listener, o.prev, o.next, o.sibling = nil, nil, nil, nil
}

// answered reports whether its first owner has been given a grant or a refusal.
func (h *hold) answered() bool { return h.fence != 0 || h.first.listener == nil }

func (h *hold) countOwners() (n int) {
	for o := h.owners; o != nil; o = o.sibling {
		n++
	}
	return n
}

func (h *hold) currentDeadline() clock.Instant {
	if h.fixed {
		return h.deadline
	}
	return max(h.deadline, h.first.session.Until())
}

// tell calls f for each owner's listener.
func (h *hold) tell(f func(local.Listener)) {
	for o := h.owners; o != nil; o = o.sibling {
		f(o.listener)
		o.session.touch()
	}
}

func (h *hold) Stalled(reason string) { h.tell(func(l local.Listener) { l.Stalled(reason) }) }

func (h *hold) Granted(g api.Grant) {
	d := h.daemon()
	h.fence, h.deadline = g.Fence, g.Deadline
	if h.booking {
		h.booked = g.Name
	} else if h.joinable {
		d.shared[h.fence] = h
	}
	if h.first.session.outlet == nil && d.asking != h {
		d.woken++
	}
	h.tell(func(l local.Listener) { l.Granted(g) })
}

func (h *hold) Refused(err error) {
	h.tell(func(l local.Listener) { l.Refused(err) })
	h.forget()
}

func (h *hold) Extended(deadline clock.Instant) {
	h.fix(deadline)
	h.tell(func(l local.Listener) { l.Extended(deadline) })
}

func (h *hold) Revoked(cause error, deadline clock.Instant) {
	h.revoked = cause
	h.allowAbsent(clock.Never) // this deadline says nothing of those given before the restart
	h.fix(deadline)
	h.tell(func(l local.Listener) { l.Revoked(cause, deadline) })
}

func (h *hold) fix(deadline clock.Instant) {
	h.deadline, h.fixed = deadline, true
	h.allowAbsent(deadline)
}

// allowAbsent sets how long the absent owners may work, unless that is known.
func (h *hold) allowAbsent(until clock.Instant) {
	if h.absent != nil && h.absent.until == 0 {
		h.absent.until = max(until, 1)
		if h.owners == nil {
			h.linger()
		}
	}
}

// forget removes every trace of the hold from the daemon.
func (h *hold) forget() {
	for h.owners != nil {
		h.owners.unlink()
	}
	if d := h.daemon(); h.joinable && d.shared[h.fence] == h {
		delete(d.shared, h.fence)
	}
	h.stopLingering()
}

func (h *hold) release() {
	d := h.daemon()
	h.tell(func(l local.Listener) { l.Revoked(local.ErrReleasedElsewhere, d.now) })
	h.forget()
	if h.booked == "" {
		d.engine.Release(d.now, h.claim)
		return
	}
	// The booking was made, but its caller had stopped waiting.
	undo := api.Op{Verb: api.ReleaseBooking, Name: h.booked, Fence: api.Fence(h.fence)}
	d.engine.Do(d.now, undo, h.first.session.caller, func(err error) {
		if err != nil {
			d.log.Warn("a booking that nobody waited for may remain: release it", "name", undo.Name, "error", err)
		}
	})
}

// linger keeps a hold with no owner here until the absent ones must have stopped.
func (h *hold) linger() {
	switch h.absent.until {
	case 0:
		return // allowAbsent calls again
	case clock.Never:
		h.forget() // the engine ends the claim when its reservation runs out
		return
	}
	d := h.daemon()
	h.absent.timer = time.AfterFunc(h.absent.until.Sub(d.now), func() {
		if d.enter() {
			if h.owners == nil && d.shared[h.fence] == h {
				h.release()
			}
			d.leave()
		}
	})
}

func (h *hold) stopLingering() {
	if h.absent != nil && h.absent.timer != nil {
		h.absent.timer.Stop()
	}
}

// vanish is the end of an owner that did not release.
func (o *owner) vanish() {
	h := o.hold
	switch o.unlink(); {
	case h.owners != nil:
	case h.absent != nil && (h.absent.until == 0 || h.absent.until > h.daemon().now):
		h.linger()
	default:
		h.release()
	}
}

func (o *owner) Release(now clock.Instant) {
	s := o.session
	if !s.daemon.enterAt(now) {
		return
	}
	if h := o.hold; o.listener != nil {
		o.unlink()
		h.release()
		// Any other owner is unlinked now, and so never looks at the hold again.
		if o == &h.first && h.absent == nil {
			*h = hold{}
			s.daemon.spare.Put(h)
		}
	}
	s.leaveAfterRelease()
}

func (o *owner) Drop() bool {
	if !o.session.daemon.enter() {
		return false
	}
	defer o.session.leave()
	switch {
	case o.listener == nil:
		return false
	case o.hold.booked != "":
		o.unlink()
	default:
		o.vanish()
	}
	return true
}
