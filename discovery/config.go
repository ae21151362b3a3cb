// Package discovery finds the other peers that have the cluster key, and their
// addresses. Multicast beacons, join addresses and gossip supply candidates; a
// challenge proves each one live before it is reported. Discovery never decides
// who is in the cluster.
package discovery

import (
	"log/slog"
	"net/netip"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/wire"
)

const (
	// DefaultPort is the usual unicast port: UDP for all traffic, TCP for gossip's state exchange.
	DefaultPort = 7420

	// BeaconPort is the UDP port of the multicast groups. It is fixed, so that
	// peers with different unicast ports find each other.
	BeaconPort = 7421
)

// Config describes one peer to its Service.
type Config struct {
	Keys    wire.Keyring
	Session ids.Session

	// Interface is a name or a CIDR; empty means every suitable interface.
	// "lo" or a part of 127.0.0.0/8 confines all sockets to loopback.
	Interface string

	// Port is the unicast port. Zero means DefaultPort or, if that is taken, any free one.
	Port uint16

	// Join lists HOST[:PORT] addresses to try for as long as the service runs.
	Join []string

	// NoMulticast turns beacons off, both sending and listening.
	NoMulticast bool

	// Log receives warnings. Nil discards them.
	Log *slog.Logger

	// Sighted is told of each live session at once, and again every two seconds.
	// It runs on the service's own goroutine, never inside a call to the service,
	// and may call any method but Close. Close waits for it to return.
	Sighted func(ids.Session, netip.AddrPort)
}
