package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/lab"
)

func TestNetworkComesUpAfterThePeers(t *testing.T) {
	l := newLAN(t, lab.Config{Stack: lab.IPv4Only})
	peers := l.founders(3)
	for _, h := range hosts(peers...) {
		l.must(h.SetAddr(netip.Addr{}))
		l.must(h.IP("link set dev eth0 down"))
	}
	l.up(peers...)
	for _, p := range peers {
		if s := l.status(p); s.Ready {
			t.Fatalf("ready with no network: %+v", s)
		}
	}
	for i, h := range hosts(peers...) {
		l.must(h.IP("link set dev eth0 up"))
		l.must(h.SetAddr(l.Address(100 + i)))
	}
	l.finishForming(peers...)
	l.exercise(peers...)
}

// awaitAddresses waits until every peer reaches every other directly, at its present address.
func (l *lan) awaitAddresses(peers ...*lab.Peer) {
	l.Helper()
	want := map[string]netip.Addr{}
	for _, h := range hosts(peers...) {
		want[h.Name] = h.Addr()
	}
	for _, p := range peers {
		l.eventually(func() error {
			for _, m := range l.status(p).Members {
				if got, _ := netip.ParseAddrPort(m.Address); !m.Self && (m.Relayed || got.Addr() != want[m.Name]) {
					return fmt.Errorf("%s has %+v, want the address %v", p.Host.Name, m, want[m.Name])
				}
			}
			return nil
		})
	}
}

func TestAddressesChange(t *testing.T) {
	l := newLAN(t, lab.Config{Stack: lab.IPv4Only})
	peers := l.cluster(3)
	a, b, c := peers[0].Host, peers[1].Host, peers[2].Host
	for _, moves := range []map[*lab.Host]netip.Addr{
		{c: l.Address(100)},
		{a: b.Addr(), b: a.Addr()},
		{a: l.Address(101), b: l.Address(102), c: l.Address(103)},
	} {
		for h, addr := range moves {
			l.must(h.SetAddr(addr))
		}
		l.outlastLeases(peers[0])
		l.awaitAddresses(peers...)
		l.healthy(peers...)
	}
}

func TestDockerBridgeAndVPNAreNoDistraction(t *testing.T) {
	t.Parallel()
	for _, multicast := range []bool{true, false} {
		t.Run(fmt.Sprint("multicast=", multicast), func(t *testing.T) {
			l := newLAN(t, lab.Config{Stack: lab.IPv4Only})
			peers := l.founders(3)
			for i, h := range hosts(peers...) {
				// Both lead nowhere: the far end of each is on the same host.
				l.must(h.IP(
					"link add name docker0 up type bridge",
					"link add name veth0 up master docker0 type veth peer name container0",
					"link set dev container0 up",
					"address add 172.17.0.1/16 dev docker0",
					"link add name wg0 up arp off multicast off type veth peer name far0",
					"link set dev far0 up",
					fmt.Sprintf("address add 10.8.0.%d/24 dev wg0", i+2),
					"route add default dev wg0",
				))
			}
			if !multicast {
				l.must(l.SetMulticast(false))
				pointAt(peers[0], peers...)
			}
			l.form(peers...)
			l.awaitAddresses(peers...)
			l.exercise(peers...)
		})
	}
}

func TestSmallestMTUAndIPv6Only(t *testing.T) {
	t.Parallel()
	for name, stack := range map[string]lab.Stack{"IPv4": lab.IPv4Only, "IPv6": lab.IPv6Only} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, lab.Config{Stack: stack, MTU: 1280})
			peers := l.cluster(3)
			// These make a view and a listing that need several packets.
			note := strings.Repeat("n", api.MaxText)
			for i := range 4 {
				l.run(peers[0], "acquire", "--note", note, fmt.Sprint("board", i))
			}
			latecomer := l.install(l.host("d"))
			l.up(latecomer)
			l.healthy(append(peers, latecomer)...)
			if lock := l.listed(latecomer, "board3"); len(lock.Holders) != 1 || lock.Holders[0].Note != note {
				t.Errorf("the latecomer lists %+v", lock)
			}
		})
	}
}

func TestJoinByIPv6Address(t *testing.T) {
	l := newLAN(t, lab.Config{Stack: lab.IPv6Only})
	l.must(l.SetMulticast(false))
	peers := l.founders(3)
	pointAt(peers[0], peers...)
	l.exercise(l.form(peers...)...)
}

func TestMulticastStopsAfterAWhile(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	wantUndisturbed := l.occupy(peers[0])
	l.must(l.SetMulticast(false))
	l.outlastLeases(peers[0])
	l.healthy(peers...)

	l.must(peers[1].Host.Unplug())
	l.healthy(peers[0], peers[2])
	l.must(peers[1].Host.Plug())
	l.healthy(peers...)

	l.must(peers[2].Kill())
	l.healthy(peers[:2]...)
	l.up(peers[2])
	l.healthy(peers...)
	wantUndisturbed()
}

func TestTwoClustersShareALANAndItsHosts(t *testing.T) {
	red := newLAN(t, lab.Config{})
	blue := red.withNewKey()
	reds := red.founders(3)
	var blues []*lab.Peer
	for _, h := range hosts(reds...) {
		blues = append(blues, blue.install(h, "--expect", "3"))
	}
	red.up(reds...)
	blue.up(blues...)
	red.finishForming(reds...)
	blue.finishForming(blues...)

	// Both hold the same names at once.
	for _, wantUndisturbed := range []func(){red.occupy(reds[0]), blue.occupy(blues[0])} {
		wantUndisturbed()
	}
	red.healthy(reds...)
	blue.healthy(blues...)
}

func TestHostsShareAName(t *testing.T) {
	l := newLAN(t, lab.Config{})
	var peers []*lab.Peer
	for range 3 {
		peers = append(peers, l.install(l.host("localhost"), "--expect", "3"))
	}
	l.exercise(l.form(peers...)...)
	l.must(peers[0].Host.PowerOff())
	l.healthy(peers[1:]...)
	l.powerOn(peers[0])
	l.healthy(peers...)
}
