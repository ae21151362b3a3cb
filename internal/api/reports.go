package api

import (
	"time"

	"github.com/peer/peer/internal/ids"
)

// Fence is a fencing token. JSON carries it as a string, since it does not fit a float.
type Fence int64

// Seconds is a duration as JSON shows it.
type Seconds float64

// InSeconds converts a duration.
func InSeconds(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration converts back.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Status is one peer's picture of itself and its cluster.
type Status struct {
	Name    string `json:"name"`
	Node    string `json:"node"`
	Cluster string `json:"cluster"`
	// Ready is set while the peer can grant. Otherwise Reason says why not, and what to do.
	Ready       bool      `json:"ready"`
	Reason      string    `json:"reason"`
	Epoch       ids.Epoch `json:"epoch"`
	Coordinator string    `json:"coordinator"`
	// RosterLeader is the voter that renews leases.
	RosterLeader string   `json:"roster_leader"`
	Lease        Seconds  `json:"lease_seconds"`
	Members      []Member `json:"members"`
	// Absent lists the voters that are not in the view.
	Absent   []Member `json:"absent"`
	Warnings []string `json:"warnings"`
	Counters Counters `json:"counters"`
}

// Member is one machine in a Status.
type Member struct {
	Name      string   `json:"name"`
	Node      string   `json:"node"`
	Address   string   `json:"address"`
	Rank      ids.Rank `json:"rank"`
	Voter     bool     `json:"voter"`
	Self      bool     `json:"self"`
	Relayed   bool     `json:"relayed"`
	RoundTrip Seconds  `json:"round_trip_seconds"`
}

// Counters are totals since the peer started.
type Counters struct {
	PacketsSent     uint64 `json:"packets_sent"`
	PacketsReceived uint64 `json:"packets_received"`
	PacketsDropped  uint64 `json:"packets_dropped"`
	Retransmissions uint64 `json:"retransmissions"`
	Grants          uint64 `json:"grants"`
	LostHolds       uint64 `json:"lost_holds"`
}

// Policy picks the algorithm for the names that match a pattern.
type Policy struct {
	Pattern   string        `json:"pattern"`
	Algorithm ids.Algorithm `json:"algorithm"`
}

// Listing is who holds and awaits what, across the cluster.
type Listing struct {
	Locks     []Lock `json:"locks"`
	Elections []Lock `json:"elections"`
	// Unanswered names the members whose holds and waiters are missing.
	Unanswered []string `json:"unanswered"`
}

// Lock is one name that is held or awaited, or one election.
type Lock struct {
	Name string `json:"name"`
	// Mode is "exclusive", "shared" or "slots": the holders', or else the first waiter's.
	Mode      string        `json:"mode"`
	Slots     int           `json:"slots,omitempty"`
	Algorithm ids.Algorithm `json:"algorithm"`
	Holders   []Party       `json:"holders"`
	// Waiters are in the order of their requests; an election's, by rank.
	Waiters []Party `json:"waiters"`
}

// Party is a holder, a waiter, a leader or a candidate.
type Party struct {
	Machine string `json:"machine"`
	Node    string `json:"node"`
	User    string `json:"user"`
	PID     int    `json:"pid,omitempty"`
	Program string `json:"program,omitempty"`
	Mode    string `json:"mode"`
	Fence   Fence  `json:"fence,string,omitempty"`
	Slot    *int   `json:"slot,omitempty"`
	// Age is how long it has held, or waited.
	Age   Seconds   `json:"age_seconds"`
	Note  string    `json:"note,omitempty"`
	Rank  *ids.Rank `json:"rank,omitempty"`
	Value string    `json:"value,omitempty"`
	// Booking is set for a hold with no process behind it.
	Booking bool `json:"booking,omitempty"`
	// Left is the time left to a timed booking, or to a holder that is away.
	Left *Seconds `json:"left_seconds,omitempty"`
	// Up says whether the machine is in the view.
	Up bool `json:"up"`
}
