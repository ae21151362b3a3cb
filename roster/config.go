// Package roster keeps the agreed group of a cluster (its view) and the leases
// that make "expelled" mean "has stopped".
//
// A Roster is a deterministic state machine. Messages and the time go in;
// messages, records to save and news come out through its Host. It is not safe
// for concurrent use. docs/roster.md explains the protocol.
package roster

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Lease lengths.
const (
	DefaultLease = 1200 * time.Millisecond
	MinLease     = 50 * time.Millisecond
	MaxLease     = 5 * time.Minute
)

// Limits on the agreed state. Past one, a command fails with api.ErrLimit.
const (
	MaxMembers      = 1000
	MaxVoters       = 5
	MaxReservations = 1 << 18
	MaxPolicies     = 1024
	// MaxPeriods bounds the once marks. Past it, the oldest period is dropped.
	MaxPeriods = 1 << 16
)

// Config describes the local node.
type Config struct {
	Node    ids.Node
	Session ids.Session
	Name    string
	Rank    ids.Rank
	// Lease is this member's own lease length. Zero means DefaultLease.
	Lease time.Duration
	// Expect is how many empty nodes found a cluster. Zero never founds.
	Expect int
	Rand   *rand.Rand
	// Log may be nil.
	Log *slog.Logger
}

// Record is one entry of the key-value map that the host keeps on disk.
type Record struct {
	Key string
	// Value is nil to delete the key. It never changes once handed over.
	Value []byte
}

// Proposal names one submitted command. It is never zero.
type Proposal uint64

// Lease is the time for which a member may grant and hold.
type Lease struct {
	// Sent is when the last answered renewal was sent.
	Sent clock.Instant
	// Until is Sent plus the lease length, less drift.
	Until clock.Instant
}

// Host is the world around a Roster. Its methods must not call back in.
type Host interface {
	// SendDatagram sends at most 1,000 bytes unreliably. It copies msg.
	SendDatagram(to ids.Session, msg []byte)
	// SendBulk sends any size reliably and in order, unless the link is long down. It copies msg.
	SendBulk(to ids.Session, msg []byte)
	// Save writes a batch atomically, after earlier ones. The host calls Saved once for each.
	Save(batch []Record)
	// Changed says that View, Self, Lease or Left has changed. Read them after the current call returns.
	Changed()
	// Decided reports a command's outcome. Success comes only once View includes the change.
	Decided(id Proposal, err error)
}
