package peer

import (
	"errors"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/local"
)

// listener is a Hold as its session sees it, which keeps these methods out of the API.
type listener Hold

var _ local.Listener = (*listener)(nil)

func (l *listener) lock() *Hold {
	l.mu.Lock()
	return (*Hold)(l)
}

// unlock wakes the caller that waits for the hold, if it has gone to sleep.
func (l *listener) unlock() {
	if l.waiter != nil && l.claim != nil {
		select {
		case l.waiter.wake <- struct{}{}:
		default:
		}
	}
	l.mu.Unlock()
}

func (l *listener) Stalled(reason string) {
	h := l.lock()
	defer l.unlock()
	if h.waiter != nil {
		h.waiter.stall = reason
	}
}

func (l *listener) Granted(g api.Grant) {
	h := l.lock()
	defer l.unlock()
	if h.waiter == nil {
		return
	}
	h.granted, h.deadline = true, g.Deadline
	h.ttl = max(h.ttl, h.session.Terms().Lease)
	if h.waiter.attach == nil {
		h.fence, h.name, h.slot = g.Fence, g.Name, int32(g.Slot)
	}
}

func (l *listener) Extended(deadline clock.Instant) {
	h := l.lock()
	defer l.unlock()
	if h.released {
		return
	}
	h.fix(deadline)
	if h.cause == nil && !h.reserved {
		h.reserved = true
		if h.context != nil {
			h.context.alarm.Set(h.stopBy())
		}
	}
}

func (l *listener) Revoked(cause error, deadline clock.Instant) {
	h := l.lock()
	defer l.unlock()
	if !h.released {
		h.fix(deadline)
		h.reserved = false
		if !errors.Is(cause, ErrNotHeld) { // which says that another owner released it
			cause = asLost(cause)
		}
		h.end(cause)
	}
}

func (l *listener) Refused(err error) {
	h := l.lock()
	defer l.unlock()
	if h.granted {
		h.resumeFailed(err)
	} else {
		h.end(err)
	}
}

func (l *listener) Detached(err error) {
	h := l.lock()
	defer l.unlock()
	// If the peer lives and it is we who hang up, it frees our holds at once.
	peerGone := errors.Is(err, ErrNoPeer)
	switch {
	case !h.granted:
		h.end(detachedError{err})
	case h.reserved && h.waiter == nil && h.client.own == nil && peerGone:
		h.orphan()
	default:
		h.fix(h.currentDeadline())
		if !peerGone && !h.shared {
			h.fix(min(h.deadline, clock.Now()))
		}
		h.reserved = false
		h.end(asLost(err))
	}
}

// detachedError ends a wait whose outcome is unknown.
type detachedError struct{ error }

func (e detachedError) Unwrap() error { return e.error }
