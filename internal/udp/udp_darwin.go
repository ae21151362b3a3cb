package udp

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

type reader struct {
	buffer  [MaxPacket]byte
	packets [1]Packet
}

func (s *Socket) read(fd uintptr) ([]Packet, error) {
	r := &s.reader
	n, from, err := unix.Recvfrom(int(fd), r.buffer[:], 0)
	if err != nil {
		return nil, err
	}
	r.packets[0] = Packet{Data: r.buffer[:n]}
	switch from := from.(type) {
	case *unix.SockaddrInet4:
		r.packets[0].Addr = netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port))
	case *unix.SockaddrInet6:
		r.packets[0].Addr = s.source(from.Addr, from.ZoneId, uint16(from.Port))
	}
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
	_ = s.raw.Control(func(fd uintptr) {
		for _, option := range []int{unix.SO_RCVBUF, unix.SO_SNDBUF} {
			for size := socketBuffer; size >= 64<<10; size /= 2 {
				if unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option, size) == nil {
					break
				}
			}
		}
	})
}
