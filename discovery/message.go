package discovery

import (
	"net/netip"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/wire"
)

// The kinds of envelope. They are sent, so they never change.
const (
	kindBeacon uint8 = wire.FirstDiscoveryKind + iota
	kindHello
	kindGossip
	kindStreamOpen
	kindStreamData
)

// messageOverhead bounds what a message adds to its gossip payload.
const messageOverhead = 40

// message is the content of one discovery packet.
type message struct {
	kind      uint8
	from      ids.Session
	seq       uint64 // rises with every packet of the session
	moves     uint32 // how often the sender's addresses have changed
	beaconing bool   // the sender has multicast on

	port uint16 // beacon: the sender's unicast port

	ask, answer challenge // hello: either may be absent

	to      ids.Session // gossip
	payload []byte      // gossip: one memberlist packet
}

// challenge is all that the asker needs to know when it comes back, so asking
// keeps no state. The envelope keeps it from being forged.
type challenge struct {
	asker ids.Session
	at    clock.Instant
	addr  netip.AddrPort // where it was sent
}

func (c challenge) present() bool { return c.addr.IsValid() }

func (m *message) append(b []byte) []byte {
	b = codec.AppendID(b, m.from)
	b = codec.AppendUint(b, m.seq)
	b = codec.AppendUint(b, m.moves)
	b = codec.AppendBool(b, m.beaconing)
	switch m.kind {
	case kindBeacon:
		b = codec.AppendUint(b, m.port)
	case kindHello:
		b = m.answer.append(m.ask.append(b))
	case kindGossip:
		b = codec.AppendText(codec.AppendID(b, m.to), m.payload)
	}
	return b
}

// readMessage decodes an opened envelope. The payload aliases plain.
func readMessage(kind uint8, plain []byte) (message, error) {
	r := codec.NewReader(plain)
	m := message{
		kind:      kind,
		from:      r.ID[ids.Session](),
		seq:       r.Uint[uint64](),
		moves:     r.Uint[uint32](),
		beaconing: r.Bool(),
	}
	switch kind {
	case kindBeacon:
		m.port = r.Uint[uint16]()
	case kindHello:
		m.ask, m.answer = readChallenge(&r), readChallenge(&r)
	case kindGossip:
		m.to, m.payload = r.ID[ids.Session](), r.Bytes()
	default:
		r.Fail()
	}
	return m, r.Done()
}

func (c challenge) append(b []byte) []byte {
	b = codec.AppendBool(b, c.present())
	if !c.present() {
		return b
	}
	return appendAddress(codec.AppendInt(codec.AppendID(b, c.asker), c.at), c.addr)
}

func readChallenge(r *codec.Reader) challenge {
	if !r.Bool() {
		return challenge{}
	}
	return challenge{r.ID[ids.Session](), r.Int[clock.Instant](), readAddress(r)}
}

func appendAddress(b []byte, addr netip.AddrPort) []byte {
	encoded, _ := addr.MarshalBinary() // never fails
	return codec.AppendText(b, encoded)
}

func readAddress(r *codec.Reader) (addr netip.AddrPort) {
	if addr.UnmarshalBinary(r.Bytes()) != nil || !addr.IsValid() {
		r.Fail()
	}
	return addr
}

// appendAddresses writes what a peer tells the others by gossip. A zone means nothing to them.
func appendAddresses(b []byte, addrs []netip.AddrPort) []byte {
	b = codec.AppendLen(b, len(addrs))
	for _, a := range addrs {
		b = appendAddress(b, netip.AddrPortFrom(a.Addr().WithZone(""), a.Port()))
	}
	return b
}

func readAddresses(b []byte) ([]netip.AddrPort, error) {
	r := codec.NewReader(b)
	var addrs []netip.AddrPort
	for range r.Len() {
		addrs = append(addrs, readAddress(&r))
	}
	if err := r.Done(); err != nil {
		return nil, err
	}
	return addrs, nil
}
