package discovery

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/peer/peer/internal/ids"
)

const (
	// Past these bounds, packets are dropped and connections closed.
	packetQueue   = 256
	maxHandshakes = 64

	handshakeTimeout = 3 * time.Second
)

var errNoRoute = errors.New("no address is known")

// alias is the address by which memberlist knows a session. It never appears on
// the network. memberlist cannot change a node's address, and knows nothing of
// zones or of several addresses; the transport looks up the real one each time.
func alias(s ids.Session) netip.AddrPort {
	ip := [16]byte{0: 0xfd}
	binary.BigEndian.PutUint64(ip[8:], uint64(s))
	return netip.AddrPortFrom(netip.AddrFrom16(ip), DefaultPort)
}

func sessionOf(alias netip.Addr) ids.Session {
	ip := alias.As16()
	return ids.Session(binary.BigEndian.Uint64(ip[8:]))
}

// transport is memberlist's network: sealed packets on the shared socket, and sealed TCP streams.
type transport struct {
	service *Service
	ctx     context.Context
	packets chan *memberlist.Packet
	streams chan net.Conn

	mu     sync.Mutex
	probes [16][]byte // acks for the latest probes; see Shutdown
	probed int
}

func newTransport(ctx context.Context, s *Service) *transport {
	return &transport{service: s, ctx: ctx, packets: make(chan *memberlist.Packet, packetQueue), streams: make(chan net.Conn)}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	own := alias(t.service.config.Session)
	return own.Addr().AsSlice(), int(own.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		err = t.rememberProbe(packet)
	}
	if err != nil {
		return time.Time{}, err
	}
	s := t.service
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directory.sendGossip(s.now(), sessionOf(to.Addr()), packet)
	return time.Now(), nil
}

// deliver hands memberlist a copy of packet, unless it is behind.
func (t *transport) deliver(from ids.Session, packet []byte) {
	if len(packet) == 0 {
		return
	}
	select {
	case t.packets <- &memberlist.Packet{Buf: bytes.Clone(packet), From: net.UDPAddrFromAddrPort(alias(from)), Timestamp: time.Now()}:
	default:
	}
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	route, ok := t.service.route(sessionOf(to.Addr()))
	if !ok {
		return nil, errNoRoute
	}
	dialer := net.Dialer{Timeout: timeout, KeepAlive: -1}
	conn, err := dialer.DialContext(t.ctx, "tcp", route.String())
	if err != nil {
		return nil, err
	}
	return t.secure(conn, (*stream).call)
}

// accept passes on the connections that prove they have the key, until the listener is closed.
func (t *transport) accept(listener net.Listener) {
	handshakes := make(chan struct{}, maxHandshakes)
	for t.ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			sleep(t.ctx, errorPause)
			continue
		}
		select {
		case handshakes <- struct{}{}:
		default:
			_ = conn.Close()
			continue
		}
		t.service.tasks.Go(func() {
			defer func() { <-handshakes }()
			t.admit(conn)
		})
	}
}

func (t *transport) admit(conn net.Conn) {
	secured, err := t.secure(conn, (*stream).answer)
	if err != nil {
		t.service.junk.Add(1)
		return
	}
	select {
	case t.streams <- secured:
	case <-t.ctx.Done():
		_ = secured.Close()
	}
}

func (t *transport) secure(conn net.Conn, handshake func(*stream) error) (net.Conn, error) {
	s := newStream(ownedConn{conn, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}, t.service.envelope)
	err := s.SetDeadline(time.Now().Add(handshakeTimeout)) // memberlist then sets its own
	if err == nil {
		err = handshake(s)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// ownedConn is closed with the service, if not before.
type ownedConn struct {
	net.Conn
	disown func() bool
}

func (c ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

// Shutdown acknowledges the probes in flight. Each has a goroutine that
// memberlist's own Shutdown would leave waiting for seconds.
func (t *transport) Shutdown() error {
	t.mu.Lock()
	acks := t.probes
	t.mu.Unlock()
	for _, ack := range acks {
		if ack != nil {
			t.packets <- &memberlist.Packet{Buf: ack, From: &net.UDPAddr{}}
		}
	}
	for len(t.packets) > 0 { // memberlist reads until this call returns
		time.Sleep(100 * time.Microsecond)
	}
	return nil
}

// sequenceField is the msgpack key that only memberlist's probes and their answers have.
const sequenceField = "\xa5SeqNo"

func isProbe(packet []byte) bool { return bytes.Contains(packet, []byte(sequenceField)) }

// rememberProbe makes the ack for a packet that has a sequence number, and refuses packets once closing.
func (t *transport) rememberProbe(packet []byte) error {
	// In memberlist's protocol an ack is type 2 and a msgpack map of this one
	// field, whose value takes up to 5 bytes. Bytes after it are ignored.
	const ackHeader, longest = "\x02\x81", 5

	t.mu.Lock()
	defer t.mu.Unlock()
	if _, value, ok := bytes.Cut(packet, []byte(sequenceField)); ok {
		t.probes[t.probed] = append([]byte(ackHeader+sequenceField), value[:min(len(value), longest)]...)
		t.probed = (t.probed + 1) % len(t.probes)
	}
	return t.ctx.Err()
}
