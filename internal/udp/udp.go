// Package udp is a UDP socket that moves packets in batches. On Linux a batch
// is one system call and allocates nothing.
package udp

import (
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/peer/peer/internal/busy"
)

const (
	// MaxPacket is the longest packet that is read whole. Longer ones are cut.
	MaxPacket = 1500

	// socketBuffer absorbs a burst from a large cluster while the reader is busy.
	socketBuffer = 4 << 20
)

// Packet is a datagram and the address at its other end. IPv4 addresses are
// never mapped into IPv6; link-local addresses have their interface's name as zone.
type Packet struct {
	Addr netip.AddrPort
	Data []byte
}

// Socket is a bound UDP socket. One loop may serve it while any number of goroutines send.
type Socket struct {
	conn busy.Socket
	raw  syscall.RawConn
	port uint16
	ipv6 bool

	zones  zones
	reader reader
}

// Listen binds a socket. The zero address means every IPv4 and IPv6 address,
// present or future; port 0 means any free port.
func Listen(bind netip.Addr, port uint16) (*Socket, error) {
	conn, err := listen(bind.Unmap(), port)
	if err != nil {
		return nil, err
	}
	local := conn.LocalAddr().(*net.UDPAddr).AddrPort()
	s := &Socket{port: local.Port(), ipv6: local.Addr().Is6()}
	if s.conn, err = busy.Detach(conn); err != nil {
		return nil, err
	}
	if s.raw, err = s.conn.SyscallConn(); err != nil {
		return nil, errors.Join(err, s.conn.Close())
	}
	s.growBuffers()
	return s, nil
}

func listen(bind netip.Addr, port uint16) (*net.UDPConn, error) {
	if bind.IsValid() {
		return net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(bind, port)))
	}
	// Naming :: gives a dual-stack socket even while no interface is up yet.
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv6unspecified, Port: int(port)})
	if errors.Is(err, syscall.EAFNOSUPPORT) {
		return net.ListenUDP("udp4", &net.UDPAddr{Port: int(port)})
	}
	return conn, err
}

// Port is the bound port.
func (s *Socket) Port() uint16 { return s.port }

// Close closes the socket. Close the loop that serves it first.
func (s *Socket) Close() error { return s.conn.Close() }

// Serve has loop give each batch of packets to take, which must not keep them.
// It returns net.ErrClosed once the loop is closed.
func (s *Socket) Serve(loop *busy.Loop, take func([]Packet) busy.Outcome) error {
	var failure error
	err := loop.Serve(s.raw, busy.Urgent, func(fd uintptr) busy.Outcome {
		packets, err := s.read(fd)
		switch {
		case len(packets) > 0:
			return take(packets)
		case errors.Is(err, syscall.EAGAIN):
			return busy.Empty
		case errors.Is(err, syscall.EINTR):
			return busy.Served
		}
		failure = err
		return busy.Stop
	})
	return errors.Join(err, failure)
}

// SendTo sends one packet. It never waits: a full buffer is an error.
func (s *Socket) SendTo(packet []byte, to netip.AddrPort) error {
	b := Batch{data: packet, entries: []entry{{to, len(packet)}}}
	return s.write(&b)
}

// Write sends the batch and empties it. It never waits. A packet that cannot
// be sent is dropped, as the network might have done, and the rest still go.
func (s *Socket) Write(b *Batch) {
	if b.Len() == 0 {
		return
	}
	_ = s.write(b)
	b.data, b.entries = b.data[:0], b.entries[:0]
}

// Batch collects packets for one Write. The zero value is empty and ready.
type Batch struct {
	data    []byte
	entries []entry
}

type entry struct {
	to  netip.AddrPort
	end int // in Batch.data
}

// Add copies a packet into the batch.
func (b *Batch) Add(to netip.AddrPort, packet []byte) {
	b.data = append(b.data, packet...)
	b.entries = append(b.entries, entry{to, len(b.data)})
}

// Len is the number of packets in the batch.
func (b *Batch) Len() int { return len(b.entries) }

func (b *Batch) packet(i int) Packet {
	start := 0
	if i > 0 {
		start = b.entries[i-1].end
	}
	return Packet{b.entries[i].to, b.data[start:b.entries[i].end]}
}

// reaches reports whether the socket's family can express the address.
func (s *Socket) reaches(to netip.AddrPort) bool {
	return to.IsValid() && (s.ipv6 || to.Addr().Unmap().Is4())
}

// source is the address of an IPv6 socket's sender.
func (s *Socket) source(ip [16]byte, zone uint32, port uint16) netip.AddrPort {
	addr := netip.AddrFrom16(ip).Unmap()
	if zone != 0 {
		addr = addr.WithZone(s.zones.name(zone))
	}
	return netip.AddrPortFrom(addr, port)
}
