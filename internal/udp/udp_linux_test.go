package udp

import (
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPacketsCostNoAllocation(t *testing.T) {
	if n := testing.AllocsPerRun(1000, exchange(t)); n != 0 {
		t.Fatalf("%v allocations for each packet", n)
	}
}

func TestDualStackAddressesKeepTheirForm(t *testing.T) {
	s := &Socket{ipv6: true}
	for _, text := range []string{"192.0.2.1:7420", "[2001:db8::1]:1", "[fe80::1%lo]:65535", "[fe80::1%99999]:7420"} {
		var name unix.RawSockaddrInet6
		addr := netip.MustParseAddrPort(text)
		s.encode(&name, addr)
		if got := s.decode(&name); got != addr {
			t.Errorf("%v came back as %v", addr, got)
		}
	}
}
