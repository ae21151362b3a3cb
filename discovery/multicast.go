package discovery

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// group is where a path's beacons go. Neither group is routed off the link.
func (p path) group() netip.AddrPort {
	if p.source.Is4() {
		return netip.AddrPortFrom(netip.MustParseAddr("239.255.74.21"), BeaconPort)
	}
	return netip.AddrPortFrom(netip.MustParseAddr("ff02::7065:6572"), BeaconPort)
}

// groupSocket is the part of x/net that both families share.
type groupSocket interface {
	JoinGroup(*net.Interface, net.Addr) error
	SetMulticastInterface(*net.Interface) error
	SetMulticastLoopback(bool) error
}

func (p path) groupSocket(conn net.PacketConn) groupSocket {
	if p.source.Is4() {
		return ipv4.NewPacketConn(conn)
	}
	return ipv6.NewPacketConn(conn)
}

func (p path) device() *net.Interface { return &net.Interface{Index: p.index, Name: p.name} }

// mast is an open path. It sends from a socket of its own, to fix the source address.
type mast struct {
	path
	listener, sender *net.UDPConn
}

func openMast(p path) (*mast, error) {
	sender, err := p.openSender()
	if err != nil {
		return nil, err
	}
	listener, err := p.openListener()
	if err != nil {
		_ = sender.Close()
		return nil, err
	}
	return &mast{p, listener, sender}, nil
}

func (p path) openSender() (*net.UDPConn, error) {
	local := &net.UDPAddr{IP: p.source.AsSlice()}
	if isLinkLocal6(p.source) {
		local.Zone = p.name
	}
	conn, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, err
	}
	options := p.groupSocket(conn)
	if err = options.SetMulticastInterface(p.device()); err == nil {
		err = options.SetMulticastLoopback(true) // for other peers on this host
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// openListener binds the group's own address. Package net would bind the
// wildcard instead, and so take unicast from every interface.
func (p path) openListener() (*net.UDPConn, error) {
	group := p.group().Addr()
	family := unix.AF_INET6
	if group.Is4() {
		family = unix.AF_INET
	}
	file, err := openSocket(family, unix.SOCK_DGRAM, 0, func(fd int) error {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		if group.Is6() {
			return unix.Bind(fd, &unix.SockaddrInet6{Addr: group.As16(), Port: BeaconPort, ZoneId: uint32(p.index)})
		}
		if err := hearOwnInterfaceOnly(fd); err != nil {
			return err
		}
		return unix.Bind(fd, &unix.SockaddrInet4{Addr: group.As4(), Port: BeaconPort})
	})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, err := net.FilePacketConn(file)
	if err != nil {
		return nil, err
	}
	if err := p.groupSocket(conn).JoinGroup(p.device(), &net.UDPAddr{IP: group.AsSlice()}); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

func (m *mast) send(packet []byte) error {
	if err := m.sender.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	_, err := m.sender.WriteToUDPAddrPort(packet, m.group())
	return err
}

// listen hands over each packet until the mast is closed.
func (m *mast) listen(receive func(from netip.Addr, packet []byte)) {
	buffer := make([]byte, 256) // ample for a beacon
	for {
		n, from, err := m.listener.ReadFromUDPAddrPort(buffer)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(errorPause)
		default:
			receive(from.Addr().Unmap(), buffer[:n])
		}
	}
}

func (m *mast) close() {
	_ = m.listener.Close()
	_ = m.sender.Close()
}
