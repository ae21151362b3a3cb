package peer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
)

// Hold is a granted lock, or the lead in an election. It must be released, even
// after its context has ended. It is safe for concurrent use.
type Hold struct {
	client *Client
	// These do not change once the hold is handed to its caller.
	fence      ids.Stamp
	name       string
	set        []string // all the names, if there are several
	ttl, grace time.Duration
	slot       int32
	slotted    bool

	mu         sync.Mutex
	granted    bool
	fixed      bool // the deadline no longer follows the lease
	reserved   bool // it outlasts the session
	shared     bool // it may have other owners
	released   bool
	orphanings uint16 // how often it has been left with no session
	session    local.Session
	claim      local.Claim // nil while no session has it
	waiter     *request    // nil once it is handed over
	deadline   clock.Instant
	cause      error // why it has ended; never cleared
	context    *holdContext
}

// longestDefaultGrace caps the default grace of a hold with a ttl.
const longestDefaultGrace = 2 * time.Second

// Fence is the hold's fencing token, the same for each of its names. A resource
// that refuses tokens below the highest it has seen is safe even from a holder
// whose whole machine was frozen.
func (h *Hold) Fence() Fence { return Fence(h.fence) }

// Name is the name held: the one that LockAny picked, or the first of LockAll's.
func (h *Hold) Name() string { return h.name }

// Names is every name held.
func (h *Hold) Names() []string {
	if h.set == nil {
		return []string{h.name}
	}
	return slices.Clone(h.set)
}

// Slot is the slot held, from 0, and whether the hold was taken with [Slots].
func (h *Hold) Slot() (int, bool) { return int(h.slot), h.slotted }

// Deadline is when all work under the hold must be dead. It moves later with
// each renewal, and earlier only when the hold is revoked or released.
func (h *Hold) Deadline() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.currentDeadline().Time()
}

// Context ends before anyone else can get the hold's names: [Grace] before the
// deadline, or at once if the hold is revoked or released. It needs no word from
// the peer to do so. context.Cause says why, and matches ErrLost unless the hold
// was released.
func (h *Hold) Context() context.Context {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.context == nil {
		c := &holdContext{hold: h}
		c.Context, c.cancel = context.WithCancelCause(context.Background())
		c.alarm = clock.NewAlarm(c.ring)
		h.context = c
		if h.cause != nil {
			c.cancel(h.cause)
		} else {
			c.alarm.Set(h.stopBy())
		}
	}
	return h.context
}

// Release ends the hold's context, and gives the hold up without waiting for
// the peer. The error, which matches ErrLost, says that the hold had already
// been lost. Calling it again does nothing.
func (h *Hold) Release() error {
	now := clock.Now()
	h.mu.Lock()
	if h.released {
		h.mu.Unlock()
		return nil
	}
	h.lapse(now)
	cause, claim, orphaned := h.cause, h.claim, h.claim == nil && h.reserved
	h.released = true
	h.fix(min(h.currentDeadline(), now))
	h.end(errReleased)
	h.mu.Unlock()

	if claim != nil {
		claim.Release(now)
	} else if orphaned {
		h.client.resumeOrphans()
	}
	if cause != nil && errors.Is(cause, ErrLost) {
		return cause
	}
	return nil
}

func (h *Hold) currentDeadline() clock.Instant {
	if h.fixed {
		return h.deadline
	}
	return max(h.deadline, h.session.Until())
}

func (h *Hold) fix(deadline clock.Instant) { h.deadline, h.fixed = deadline, true }

// stopBy is when the context ends, unless the deadline moves.
func (h *Hold) stopBy() clock.Instant {
	if h.reserved {
		return h.deadline.Add(-graceWithin(h.ttl, h.grace))
	}
	grace := h.session.Terms().Lease / 5
	if h.grace != 0 {
		grace = min(grace, h.grace)
	}
	return h.currentDeadline().Add(-grace)
}

func graceWithin(ttl, wanted time.Duration) time.Duration {
	if wanted == 0 {
		return min(longestDefaultGrace, ttl/5)
	}
	return min(wanted, ttl/2)
}

// lapse ends the hold if its time is up.
func (h *Hold) lapse(now clock.Instant) {
	if h.cause == nil && now >= h.stopBy() {
		h.end(api.Errorf(ErrLost, "the hold on %q was not renewed in time: this machine was cut off or paused, or its peer stopped; see `peer status`", h.name))
	}
}

func (h *Hold) end(cause error) {
	if h.cause != nil {
		return
	}
	h.cause = cause
	if h.context != nil {
		h.context.cancel(cause)
		h.context.alarm.Stop()
	}
}

// holdContext looks at the clock whenever it is asked, so that a process that
// was paused learns of it before any timer has had the chance to run.
type holdContext struct {
	context.Context //nolint:containedctx // it is one
	cancel          context.CancelCauseFunc
	hold            *Hold
	alarm           *clock.Alarm
}

func (c *holdContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *holdContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *holdContext) check() {
	c.hold.mu.Lock()
	defer c.hold.mu.Unlock()
	c.hold.lapse(clock.Now())
}

// ring finds the deadline moved, as a rule: renewals do not touch the alarm.
func (c *holdContext) ring() {
	h := c.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lapse(clock.Now()); h.cause == nil {
		c.alarm.Set(h.stopBy())
	}
}
