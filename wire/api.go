// Package wire carries sealed messages between peers over UDP: datagrams, and
// reliable ordered lanes, directly or by way of a relay. docs/protocol.md gives
// the formats and timers.
//
// An Endpoint is a state machine with no sockets, goroutines or clocks. Packets
// and the time go in through Receive; packets come out through Flush.
package wire

import (
	"errors"
	"net/netip"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Lane is one of a link's independent, reliable, ordered streams.
type Lane uint8

// The lanes. A large message on Bulk never holds up one on Locks.
const (
	Locks Lane = iota
	Bulk

	lanes = iota
)

// Reasons why Send refuses a message.
var (
	ErrTooLarge  = errors.New("message is larger than 64 MiB")
	ErrSelf      = errors.New("message is addressed to its own sender")
	ErrQueueFull = errors.New("too many messages are waiting for unreachable peers")
)

// Config is what an Endpoint needs to start.
type Config struct {
	Keys Keyring
	// Session names this start. It must never be used again.
	Session ids.Session
	// Seed is the source of all randomness. Outside tests it must be secret and fresh.
	Seed [32]byte
}

// Host receives what an Endpoint delivers. From these methods it may call Send,
// SendDatagram, Backlog, Discard, Keep, SetRelays and Link. A msg is valid only
// during the call.
type Host interface {
	// LinkUp reports a finished handshake: s is live and has the key.
	LinkUp(now clock.Instant, s ids.Session)
	// LinkGone reports that a link that was up is forgotten: it was long silent and not kept.
	LinkGone(now clock.Instant, s ids.Session)
	// Datagram delivers an unreliable message, at most once.
	Datagram(now clock.Instant, from ids.Session, msg []byte)
	// Message delivers the next message of a lane.
	Message(now clock.Instant, from ids.Session, lane Lane, msg []byte)
}

// LinkInfo describes a link that is up.
type LinkInfo struct {
	// Addr is where the peer was last heard directly. It is zero if it never was.
	Addr netip.AddrPort
	// RoundTrip is smoothed, and includes the time that the peer holds back an ack.
	RoundTrip time.Duration
	// Relayed is whether packets also go by way of a relay.
	Relayed bool
	// Heard is when the peer last proved to be live.
	Heard clock.Instant
}

// Stats counts packets since the start.
type Stats struct {
	Sent, Received uint64
	// Dropped counts the received packets that were junk, replays or duplicates.
	Dropped uint64
	// Retransmitted counts the chunks of reliable messages that were sent again.
	Retransmitted uint64
	// OtherKey and OtherVersion count the dropped packets that came from a peer
	// with another cluster key or wire version.
	OtherKey, OtherVersion uint64
}
