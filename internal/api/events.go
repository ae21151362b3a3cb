package api

import (
	"time"

	"github.com/peer/peer/internal/ids"
)

// EventType says what an Event reports.
type EventType string

// The types of event.
const (
	// EventState opens a watch, and follows EventMissed and each change of view: Status and Listing.
	EventState EventType = "state"
	// EventGrant and EventRelease have Name and Party.
	EventGrant   EventType = "grant"
	EventRelease EventType = "release"
	// EventElected and EventResigned have the election's Name and its leader's Party.
	EventElected  EventType = "elected"
	EventResigned EventType = "resigned"
	// EventJoined and EventLeft have the machine's Name and the new Epoch.
	EventJoined EventType = "joined"
	EventLeft   EventType = "left"
	// EventReady and EventStalled say whether this peer can grant; the latter has Reason.
	EventReady   EventType = "ready"
	EventStalled EventType = "stalled"
	// EventMessage has Message.
	EventMessage EventType = "message"
	// EventMissed says that Missed events were dropped because the reader or a link was slow.
	EventMissed EventType = "missed"
)

// Event is one thing that a watch saw.
type Event struct {
	// Time is the wall clock of the watching machine, for display only.
	Time    time.Time `json:"time"`
	Type    EventType `json:"type"`
	Name    string    `json:"name,omitempty"`
	Party   *Party    `json:"party,omitempty"`
	Epoch   ids.Epoch `json:"epoch,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Missed  uint64    `json:"missed,omitempty"`
	Message *Message  `json:"message,omitempty"`
	Status  *Status   `json:"status,omitempty"`
	Listing *Listing  `json:"listing,omitempty"`
}

// Message is a protocol message that this peer sent or received.
type Message struct {
	// Protocol is "bully", "broadcast", "central", "ring" or "view".
	Protocol string `json:"protocol"`
	// Kind is the textbook name, such as REQUEST or TOKEN.
	Kind string `json:"kind"`
	Sent bool   `json:"sent"`
	From string `json:"from"`
	To   string `json:"to"`
	Name string `json:"name,omitempty"`
	// Epoch and Clock are the sender's Lamport time.
	Epoch  ids.Epoch `json:"epoch"`
	Clock  uint64    `json:"clock"`
	Detail string    `json:"detail,omitempty"`
}

// Filter picks what a listing or a watch covers.
type Filter struct {
	// Pattern is a glob over names. Empty means all.
	Pattern string `json:"pattern,omitempty"`
	// Messages adds this peer's protocol messages to a watch.
	Messages bool `json:"messages,omitempty"`
}
