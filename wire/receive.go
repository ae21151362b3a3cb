package wire

import (
	"encoding/binary"
	"net/netip"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// Receive takes a packet from the socket, and calls the Host with what it
// delivers. A bad packet is counted and gets no reply.
func (e *Endpoint) Receive(now clock.Instant, from netip.AddrPort, packet []byte) {
	e.now = now
	e.stats.Received++
	if len(packet) > MaxPacket || !from.IsValid() || !e.receive(now, route{addr: unmapped(from)}, packet) {
		e.stats.Dropped++
	}
}

func (e *Endpoint) receive(now clock.Instant, from route, packet []byte) bool {
	if len(packet) == 0 {
		return false
	}
	kind := packet[0] & kindMask
	if kind == kindHandshake || VersionOf(packet) != Version {
		return e.receiveHandshake(now, from, packet)
	}
	if len(packet) < linkOverhead || kind > kindForwarded || kind != kindData && from.via != nil {
		return false
	}
	l := e.numbered[binary.BigEndian.Uint32(packet[1:])]
	if l == nil || !l.up() {
		return false
	}
	buffer := e.scratch.opened[:]
	if kind != kindData {
		buffer = e.scratch.unwrapped[:]
	}
	plain, a, ok := l.cipher.open(buffer, packet)
	if !ok {
		return false
	}
	l.path.arrived(now, from, a)
	if a.fresh {
		l.heard, l.dials, l.dialAt = now, 0, 0
	}
	switch kind {
	case kindForward:
		return a.fresh && e.forward(plain)
	case kindForwarded:
		return a.fresh && e.receive(now, route{via: l}, plain)
	}
	var b body
	if !b.read(plain) {
		return false
	}
	// A relayed copy tells us that the peer needs a relay, even if the direct one came first.
	if a.newest && (a.fresh || from.via != nil && !b.heardDirect) {
		l.path.learn(now, &b, from.via, func() bool { return e.random.IntN(4) > 0 })
	}
	if a.fresh {
		e.deliver(now, l, &b)
	}
	return a.fresh
}

func (e *Endpoint) deliver(now clock.Instant, l *link, b *body) {
	e.activate(l)
	if b.probe {
		l.replyAt = min(l.replyAt, now.Add(probeDelay))
	}
	for lane, a := range b.acks {
		if a.present {
			l.senders[lane].acknowledge(now, a, &e.pool, &l.rtt)
		}
	}
	for r := codec.NewReader(b.datagrams); len(r.Rest()) > 0; {
		e.host.Datagram(now, l.session, r.Bytes())
	}
	for lane, c := range b.chunks {
		if len(c.pieces) == 0 {
			continue
		}
		l.replyAt = min(l.replyAt, now.Add(ackDelay))
		if l.receivers[lane].take(c, &e.pool, func(msg []byte) { e.host.Message(now, l.session, Lane(lane), msg) }) {
			l.replyAt = now
		}
	}
}

// unmapped gives an IPv4 address one form, whichever socket reported it.
func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
