// Package mutex decides, within one view, which member may hold a name. It has
// the interface that every algorithm stands behind, and the broadcast and
// central algorithms. All are plain state machines over reliable ordered
// channels, and are built anew for each view.
package mutex

import (
	"slices"

	"github.com/peer/peer/internal/ids"
)

// Ticket tells apart the requests that one member makes in one view.
type Ticket uint64

// Request is a member's wish to hold a name, and later its hold.
type Request struct {
	Name   string
	Ticket Ticket
	// Time is when the local client began to wait, perhaps in an earlier view.
	// Earlier times go first; ties go to the lower member.
	Time ids.Stamp
	Mode ids.Mode
	// Try asks for a denial in place of a wait behind a holder.
	Try bool
}

// Group is the view as an algorithm sees it.
type Group struct {
	Self        ids.Member
	Coordinator ids.Member
	// Members is sorted and includes Self.
	Members []ids.Member
}

// Has reports whether m is in the group.
func (g Group) Has(m ids.Member) bool {
	_, found := slices.BinarySearch(g.Members, m)
	return found
}

// Host is what an algorithm acts through. No method calls back into the algorithm.
type Host interface {
	// Send delivers m reliably and in order to another member, never to Self.
	Send(to ids.Member, m Message)
	// Granted turns a waiting request into a hold. The host ignores a ticket that it has dropped.
	Granted(name string, t Ticket)
	// Denied ends a try, which then needs no Cancel. The host ignores a ticket that it has dropped.
	Denied(name string, t Ticket)
}

// Algorithm is one member's part in a mutual exclusion protocol.
//
// A view begins with Resume for each surviving hold, then Acquire for each
// waiter. Open follows once every member has done the same and what they sent
// to the coordinator, and what it passed on, has been received.
type Algorithm interface {
	// Resume reports a hold that survives from an earlier view. Survivors may
	// conflict with each other; nothing that conflicts with any of them is granted.
	Resume(r Request)
	// Open ends the view's barrier. Nothing is granted or denied before it.
	Open()
	// Acquire asks for a name. A member has at most one request waiting for a
	// name, but may hold that name meanwhile, and even several times if shared.
	Acquire(r Request)
	// Cancel withdraws a request that has been neither granted nor denied.
	Cancel(r Request)
	// Release ends a hold.
	Release(r Request)
	// Receive handles a message that another member sent in this view.
	Receive(from ids.Member, m Message)
}
