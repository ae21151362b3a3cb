package udp

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

type reader struct {
	buffer  [MaxPacket]byte
	packets [1]Packet
}

func (s *Socket) read() ([]Packet, error) {
	r := &s.reader
	n, from, err := s.conn.ReadFromUDPAddrPort(r.buffer[:])
	if err != nil {
		return nil, err
	}
	r.packets[0] = Packet{netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), r.buffer[:n]}
	return r.packets[:], nil
}

// write uses sendto itself because package net would wait for buffer space.
func (s *Socket) write(b *Batch) error {
	var failed error
	err := s.raw.Control(func(fd uintptr) {
		for i := range b.Len() {
			if err := s.sendto(int(fd), b.packet(i)); err != nil {
				failed = err
			}
		}
	})
	if err != nil {
		return err
	}
	return failed
}

func (s *Socket) sendto(fd int, p Packet) error {
	addr, port := p.Addr.Addr(), int(p.Addr.Port())
	if !s.reaches(p.Addr) {
		return unix.EAFNOSUPPORT
	}
	if !s.ipv6 {
		return unix.Sendto(fd, p.Data, 0, &unix.SockaddrInet4{Port: port, Addr: addr.As4()})
	}
	err := unix.Sendto(fd, p.Data, 0, &unix.SockaddrInet6{Port: port, Addr: addr.As16(), ZoneId: s.zones.index(addr.Zone())})
	if err != nil && addr.Zone() != "" {
		s.zones.doubt()
	}
	return err
}

// growBuffers takes what it can get: macOS refuses a size above its limit.
func (s *Socket) growBuffers() {
	for size := socketBuffer; size >= 64<<10; size /= 2 {
		if s.conn.SetReadBuffer(size) == nil && s.conn.SetWriteBuffer(size) == nil {
			return
		}
	}
}
