package engine

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/inspect"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

func (e *Engine) releaseBooking(op *operation) {
	if id, ok := e.ownBooking(op); ok {
		e.command(roster.Unreserve{ID: id})(op)
	}
}

func (e *Engine) extendBooking(op *operation) {
	if id, ok := e.ownBooking(op); ok {
		e.command(roster.Extend{ID: id, For: locks.WithMargin(op.For)})(op)
	}
}

func (op *operation) covers(hold ids.Hold) bool {
	return op.Fence == 0 || ids.Stamp(op.Fence) == hold.Fence
}

// ownBooking finds the caller's oldest booking of the name, or fails the operation.
func (e *Engine) ownBooking(op *operation) (ids.Hold, bool) {
	var own, others *roster.Reservation
	for _, r := range e.roster.View().Reservations {
		named := slices.ContainsFunc(r.Keys, func(held roster.Held) bool { return held.Key == op.Name })
		oldest := &others
		if r.ID.Node == e.config.Node && r.Owner.UID == op.caller.UID {
			oldest = &own
		}
		if r.Booking && named && op.covers(r.ID) && (*oldest == nil || r.ID.Fence < (*oldest).ID.Fence) {
			*oldest = r
		}
	}
	if own != nil {
		return own.ID, true
	}
	e.finish(op, e.whyNotBooked(op, others))
	return ids.Hold{}, false
}

func (e *Engine) whyNotBooked(op *operation, others *roster.Reservation) error {
	for _, b := range slices.Backward(e.table.Broken()) {
		if b.Name == op.Name && b.Owner.UID == op.caller.UID && op.covers(b.Hold) {
			return api.Errorf(api.ErrNotHeld, "your booking of %q was broken by %q: ask them before you book it again", op.Name, b.By)
		}
	}
	if others != nil {
		return api.Errorf(api.ErrNotHeld, "%q is booked by %q on %q, not by you here: ask them, or use `peer break`", op.Name, others.Owner.User, others.Machine)
	}
	return api.Errorf(api.ErrNotHeld, "you have no booking of %q on this machine: `peer locks` shows who holds what", op.Name)
}

// The pauses between looks at whether a broken hold has ended.
const (
	firstBreakPause = 5 * time.Millisecond
	lastBreakPause  = 250 * time.Millisecond
)

// breakHolds stops the present holders of a name, and finishes when they are gone.
func (e *Engine) breakHolds(op *operation) {
	e.surveyHolders(op, func(holders []*locks.Entry, complete bool) {
		if len(holders) == 0 && !complete {
			op.next, op.wake = e.breakHolds, e.now
			return
		}
		targets, err := breakTargets(op, holders)
		if err != nil {
			e.finish(op, err)
			return
		}
		e.evict(op, targets, firstBreakPause)
	})
}

func (e *Engine) surveyHolders(op *operation, then func(holders []*locks.Entry, complete bool)) {
	e.inspector.Survey(e.now, glob.Quote(op.Name), func(_ clock.Instant, found *inspect.Findings) {
		if op.done != nil {
			holders := slices.DeleteFunc(found.Entries(), func(h *locks.Entry) bool { return h.Election || !h.Holding() })
			then(holders, len(found.Unanswered) == 0)
		}
	})
}

func breakTargets(op *operation, holders []*locks.Entry) ([]ids.Hold, error) {
	if len(holders) == 0 {
		return nil, api.Errorf(api.ErrNotHeld, "nobody holds %q: there is nothing to break", op.Name)
	}
	var targets []ids.Hold
	for _, h := range holders {
		if !op.covers(h.Hold) {
			continue
		}
		if !op.caller.Admin && h.Owner.User != op.caller.User {
			return nil, api.Errorf(api.ErrDenied, "%q is held by %q on %q: only they, root or the peer's own user may break it", op.Name, h.Owner.User, h.Machine)
		}
		targets = append(targets, h.Hold)
	}
	if len(targets) == 0 {
		h := holders[len(holders)-1]
		return nil, api.Errorf(api.ErrNotHeld, "%q is now held by %q on %q with token %d, not %d: look again with `peer locks`", op.Name, h.Owner.User, h.Machine, h.Hold.Fence, op.Fence)
	}
	return targets, nil
}

// evict tells each holder to stop, and looks again after a pause. A booking
// has nothing to stop, so it is removed once its owner's peer can see who broke it.
func (e *Engine) evict(op *operation, targets []ids.Hold, pause time.Duration) {
	by := op.caller.User + "@" + e.config.Name
	var reservations map[ids.Hold]*roster.Reservation
	if view := e.roster.View(); view != nil {
		reservations = view.Reservations
	}
	for _, id := range targets {
		switch r := reservations[id]; {
		case r == nil:
			e.inspector.Evict(e.now, id, by)
		case r.BrokenBy == "":
			e.submit(roster.Break{ID: id, By: by}, nil)
		case r.Booking:
			e.submit(roster.Unreserve{ID: id}, nil)
		}
	}
	op.wake = e.now.Add(pause)
	op.next = func(*operation) {
		e.surveyHolders(op, func(holders []*locks.Entry, complete bool) {
			if complete {
				targets = slices.DeleteFunc(targets, func(id ids.Hold) bool {
					return !slices.ContainsFunc(holders, func(h *locks.Entry) bool { return h.Hold == id })
				})
			}
			if len(targets) == 0 {
				e.finish(op, nil)
			} else {
				e.evict(op, targets, min(2*pause, lastBreakPause))
			}
		})
	}
}
