package discovery

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/wire"
)

const (
	probeInterval = 2 * time.Second

	// Exchanges of state are at least exchangeGap apart. While they do no good, the gap doubles.
	exchangeGap    = 200 * time.Millisecond
	maxExchangeGap = 15 * time.Second

	// exchangeSpread, for each peer, is how long gossip gets to bring news of a newcomer
	// before we call it. Otherwise every peer would.
	exchangeSpread = 50 * time.Millisecond
)

// gossip spreads each peer's addresses through memberlist.
type gossip struct {
	service   *Service
	transport *transport
	list      *memberlist.Memberlist
	outsider  chan struct{} // there may be a contact that memberlist lacks
}

func (g *gossip) start() (err error) {
	c := memberlist.DefaultLANConfig()
	c.Name = g.service.config.Session.String() // host names are not unique, and do not change with a restart
	c.Transport, c.Delegate, c.Events = g.transport, g, g
	c.LogOutput = io.Discard
	c.EnableCompression = false // it builds a 64 KiB table for each message
	const checksum = 5          // added after memberlist has filled the packet
	c.UDPBufferSize = wire.MaxPacket - wire.EnvelopeOverhead - messageOverhead - checksum

	// Leases detect failures. These probes only clear out the dead, so they can be slow and few.
	c.ProbeInterval, c.ProbeTimeout = probeInterval, probeInterval/2
	c.IndirectChecks, c.DisableTcpPings = 2, true
	// Beacons and exchanges of state bring the urgent news.
	c.GossipInterval, c.GossipNodes, c.RetransmitMult = 500*time.Millisecond, 1, 3
	c.PushPullInterval, c.TCPTimeout = time.Minute, 5*time.Second

	g.list, err = memberlist.Create(c)
	return err
}

// readvertise spreads this machine's current addresses.
func (g *gossip) readvertise() {
	if g.list != nil {
		_ = g.list.UpdateNode(time.Nanosecond) // the only error is that we did not wait for it to be sent
	}
}

// keepMerging exchanges state with any live contact that memberlist lacks. By
// itself memberlist never finds a peer, nor takes one back after a long partition.
func (g *gossip) keepMerging(ctx context.Context) {
	gap := exchangeGap
	for {
		select {
		case <-g.outsider:
		case <-ctx.Done():
			return
		}
		if n := g.service.census(); n.members > 0 && len(n.outsiders) > 0 {
			sleep(ctx, rand.N(time.Duration(n.company)*exchangeSpread))
		}
		outsiders := g.service.census().outsiders
		if len(outsiders) == 0 {
			g.service.noteGossip(nil)
			gap = exchangeGap
			continue
		}
		chosen := outsiders[rand.N(len(outsiders))]
		g.service.noteGossip(g.exchange(chosen))
		if gap = min(2*gap, maxExchangeGap); !slices.Contains(g.service.census().outsiders, chosen) {
			gap = exchangeGap
		}
		sleep(ctx, gap)
		signal(g.outsider)
	}
}

func (g *gossip) exchange(with ids.Session) error {
	if _, err := g.list.Join([]string{alias(with).String()}); err != nil {
		// memberlist has flattened the cause into several lines of text, about the alias.
		text := strings.TrimSpace(err.Error())
		return errors.New(strings.TrimSpace(text[strings.LastIndex(text, ":")+1:]))
	}
	return nil
}

// memberlist calls the rest with its own lock held, so nothing that holds
// Service.mu may call memberlist.

func (g *gossip) NotifyJoin(n *memberlist.Node) { g.NotifyUpdate(n) }

func (g *gossip) NotifyUpdate(n *memberlist.Node) {
	addrs, _ := readAddresses(n.Meta) // it is a member even if it names no address
	s, session := g.service, nodeSession(n)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directory.learn(s.now(), session, s.network.localize(addrs)...)
	s.directory.setMember(session, true)
}

func (g *gossip) NotifyLeave(n *memberlist.Node) {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	g.service.directory.setMember(nodeSession(n), false)
}

func nodeSession(n *memberlist.Node) ids.Session {
	addr, _ := netip.AddrFromSlice(n.Addr)
	return sessionOf(addr)
}

func (g *gossip) NodeMeta(int) []byte {
	g.service.mu.Lock()
	defer g.service.mu.Unlock()
	return appendAddresses(nil, g.service.ownAddresses())
}

// Addresses are all that gossip carries.

func (*gossip) NotifyMsg([]byte)                {}
func (*gossip) GetBroadcasts(int, int) [][]byte { return nil }
func (*gossip) LocalState(bool) []byte          { return nil }
func (*gossip) MergeRemoteState([]byte, bool)   {}
