// Package api is the vocabulary between a peer and its clients: what may be
// asked, what comes back, and how it fails.
package api

import (
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// UID is an operating system user id.
type UID uint32

// Caller is a local client, as the operating system describes it.
type Caller struct {
	UID     UID
	User    string
	PID     int
	Program string
	// Admin is set for root and for the peer's own user.
	Admin bool
}

// Grant is a claim's success.
type Grant struct {
	// Fence is the token of every name that the claim holds.
	Fence ids.Stamp
	// Name is the name held: the one picked from a pool, or the first of a set.
	Name string
	// Slot counts from 0, and means something only if the claim asked for slots.
	Slot int
	// Deadline is when the holder must have stopped, unless it is moved later.
	Deadline clock.Instant
}

// Listener hears what becomes of one claim. Its methods run inside the peer's
// state machine: they must not block or call back into it. None is called
// after the claim has been released or refused.
//
// A hold's deadline follows the peer's lease until the first call of Extended
// or Revoked. From then on only those calls move it.
type Listener interface {
	// Stalled says why nothing can be granted for now, or "" when that has passed.
	Stalled(reason string)
	// Granted may be called before the call that made the claim has returned.
	// A booking's claim ends here: it needs no release.
	Granted(g Grant)
	// Refused ends a claim that was never granted.
	Refused(err error)
	// Extended sets the deadline of a hold that is reserved or is being stopped.
	Extended(deadline clock.Instant)
	// Revoked tells the holder, once, to stop and release. After the deadline,
	// which may have passed already, the peer frees the hold unasked.
	Revoked(cause error, deadline clock.Instant)
}

// Meter hears how long the locks taken through one peer are awaited and held.
// Its methods run inside the peer: they must not block or call back into it.
type Meter interface {
	// Waited is called at each grant of a lock or a booking.
	Waited(time.Duration)
	// Held is called when the hold of a lock ends.
	Held(time.Duration)
}
