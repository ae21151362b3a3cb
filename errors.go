package peer

import (
	"errors"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/daemon"
)

// The classes of failure, for errors.Is. An error's own text is one line that
// names its cause and the next step.
const (
	ErrInvalid     = api.ErrInvalid     // a bad name, option or setting
	ErrBusy        = api.ErrBusy        // a try found the name held
	ErrNoPeer      = api.ErrNoPeer      // no peer runs here, or it does not answer
	ErrNoQuorum    = api.ErrNoQuorum    // the peer has no lease
	ErrLost        = api.ErrLost        // a hold ended without being released
	ErrDeposed     = api.ErrDeposed     // an ErrLost: a higher rank took over
	ErrBroken      = api.ErrBroken      // an ErrLost: someone called Break
	ErrSlotsDiffer = api.ErrSlotsDiffer // users of a name disagree about its slots
	ErrAlreadyRan  = api.ErrAlreadyRan  // Once was too late for this period
	ErrNotHeld     = api.ErrNotHeld     // there is no such hold or booking, or it was released
	ErrDenied      = api.ErrDenied      // this user may not do that
	ErrLimit       = api.ErrLimit       // too many holds, waiters, clients or watches
	ErrClosed      = api.ErrClosed      // the client is closed
	ErrNoLeader    = api.ErrNoLeader    // nobody leads the election
	ErrRefused     = api.ErrRefused     // the peer or the cluster declined
)

// ErrLeft is [Client.Err] after the peer has left its cluster on request.
var ErrLeft = daemon.ErrLeft

var errReleased error = &api.Error{Code: ErrNotHeld, Text: "the hold was released"}

// alsoError reads as one error, and matches a second as well.
type alsoError struct{ err, also error }

func (e alsoError) Error() string   { return e.err.Error() }
func (e alsoError) Unwrap() []error { return []error{e.err, e.also} }

// asLost makes the cause of a hold's end match ErrLost.
func asLost(cause error) error {
	if errors.Is(cause, ErrLost) {
		return cause
	}
	return alsoError{cause, ErrLost}
}
