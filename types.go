package peer

import (
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
)

type (
	// Fence is a fencing token. Each exclusive grant of a name has a larger
	// one than every grant before it. JSON carries it as a string.
	Fence = api.Fence
	// Rank orders machines and candidates: the highest leads.
	Rank = ids.Rank
	// Epoch numbers the successive memberships of a cluster.
	Epoch = ids.Epoch
	// Algorithm is a way of deciding who holds a name.
	Algorithm = ids.Algorithm
	// Seconds is a duration in a report.
	Seconds = api.Seconds

	// Status is one peer's picture of itself and its cluster.
	Status = api.Status
	// Member is one machine in a Status.
	Member = api.Member
	// Counters are a peer's totals since it started.
	Counters = api.Counters
	// Meter has Waited(time.Duration), called at each grant of a lock through
	// a peer, and Held(time.Duration), called at its end. Neither may block.
	Meter = api.Meter
	// Policy picks the algorithm for the names that match a pattern.
	Policy = api.Policy
	// Listing is who holds and awaits what, across the cluster.
	Listing = api.Listing
	// Lock is one name or election in a Listing.
	Lock = api.Lock
	// Party is a holder, a waiter, a leader or a candidate.
	Party = api.Party

	// Filter picks what a watch covers.
	Filter = api.Filter
	// Event is one thing that a watch saw.
	Event = api.Event
	// EventType says what an Event reports.
	EventType = api.EventType
	// Message is a protocol message in an Event.
	Message = api.Message
)

// The algorithms.
const (
	Broadcast = ids.Broadcast // Ricart-Agrawala, with kept permissions
	Central   = ids.Central   // a queue at the coordinator
	Ring      = ids.Ring      // a token on a ring
)

// The types of event, with the fields of Event that each sets.
const (
	EventState    = api.EventState    // Status, Listing: first, after EventMissed, and at each change of membership
	EventGrant    = api.EventGrant    // Name, Party
	EventRelease  = api.EventRelease  // Name, Party
	EventElected  = api.EventElected  // Name, Party
	EventResigned = api.EventResigned // Name, Party
	EventJoined   = api.EventJoined   // Name of the machine, Epoch
	EventLeft     = api.EventLeft     // Name of the machine, Epoch
	EventReady    = api.EventReady    // this peer can grant
	EventStalled  = api.EventStalled  // Reason why it cannot
	EventMessage  = api.EventMessage  // Message
	EventMissed   = api.EventMissed   // Missed: how many events the reader was too slow for
)

// Limits on requests.
const (
	MaxName    = api.MaxName    // bytes in a name
	MaxText    = api.MaxText    // bytes in a note or a value
	MaxSlots   = api.MaxSlots   // slots of a name
	MaxSet     = api.MaxSet     // names in one call
	MaxTTL     = api.MaxTTL     // ttl of a hold
	MaxBooking = api.MaxBooking // length of a timed booking
)

// CheckName reports, as ErrInvalid, why name cannot name a lock or an election.
func CheckName(name string) error { return api.CheckName(name) }

// CheckPattern reports, as ErrInvalid, why pattern is not a glob over names.
func CheckPattern(pattern string) error {
	if err := api.CheckText("pattern", pattern); err != nil {
		return err
	}
	if err := glob.Check(pattern); err != nil {
		return api.Errorf(api.ErrInvalid, "%v", err)
	}
	return nil
}

// QuoteName returns the pattern that matches only name.
func QuoteName(name string) string { return glob.Quote(name) }
