package e2e

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/lab"
)

// packet is a UDP datagram, or a TCP segment that has data.
type packet struct {
	from, to netip.AddrPort
	tcp      bool
	data     []byte
}

// tap records all that some hosts of an IPv4 LAN send.
type tap struct {
	mu      sync.Mutex
	packets []packet
}

func (l *lan) tap(hosts ...*lab.Host) *tap {
	l.Helper()
	t := new(tap)
	everything := int(binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL)))
	for _, h := range hosts {
		var fd int
		l.must(h.Do(func() (err error) {
			fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, everything)
			return err
		}))
		l.must(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20))
		socket := os.NewFile(uintptr(fd), "tap")
		l.Cleanup(func() { socket.Close() })
		go t.listen(socket, h.Addr())
	}
	return t
}

func (t *tap) listen(socket *os.File, own netip.Addr) {
	buffer := make([]byte, 1<<17)
	for {
		n, err := socket.Read(buffer)
		if err != nil {
			return
		}
		if p, ok := parsePacket(buffer[:n]); ok && p.from.Addr() == own {
			t.mu.Lock()
			t.packets = append(t.packets, p)
			t.mu.Unlock()
		}
	}
}

func (t *tap) recording() []packet {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.packets)
}

func parsePacket(raw []byte) (p packet, ok bool) {
	ip, err := ipv4.ParseHeader(raw)
	if err != nil || ip.Version != ipv4.Version || ip.Protocol != unix.IPPROTO_UDP && ip.Protocol != unix.IPPROTO_TCP {
		return p, false
	}
	segment, headerSize := raw[ip.Len:], 8
	if p.tcp = ip.Protocol == unix.IPPROTO_TCP; p.tcp {
		headerSize = 4 * int(segment[12]>>4)
	}
	p.from = netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip.Src.To4())), binary.BigEndian.Uint16(segment))
	p.to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip.Dst.To4())), binary.BigEndian.Uint16(segment[2:]))
	p.data = slices.Clone(segment[headerSize:])
	return p, len(p.data) > 0
}
