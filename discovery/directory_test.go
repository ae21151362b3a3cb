package discovery

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// lan joins directories by a fake network on a fake clock.
type lan struct {
	t        *testing.T
	now      clock.Instant
	hosts    []*host
	queue    []flight
	recorded []flight
	cut      func(from, to netip.AddrPort) bool
	sessions ids.Session
}

type flight struct {
	from, to netip.AddrPort
	message  message
}

type host struct {
	*directory
	lan     *lan
	addr    netip.AddrPort
	sighted map[ids.Session]netip.AddrPort
}

func (h *host) send(to netip.AddrPort, m *message) {
	h.lan.queue = append(h.lan.queue, flight{h.addr, to, *m})
}

func (h *host) sight(s ids.Session, addr netip.AddrPort) { h.sighted[s] = addr }

func (h *host) restart() {
	h.lan.sessions++
	h.directory, h.sighted = newDirectory(h.lan.sessions, true, h), map[ids.Session]netip.AddrPort{}
	h.moveTo(h.addr)
}

func (h *host) moveTo(addr netip.AddrPort) {
	h.addr = addr
	h.move(h.lan.now, []netip.AddrPort{addr})
}

func (h *host) announce() {
	m := h.message(kindBeacon)
	for _, other := range h.lan.hosts {
		if other != h {
			h.send(other.addr, m)
		}
	}
	h.lan.deliver()
}

func address(i int) netip.AddrPort {
	return netip.MustParseAddrPort(fmt.Sprintf("192.0.2.%d:7420", i+1))
}

// newLAN starts n hosts, each with one beacon. After that there is no multicast.
func newLAN(t *testing.T, n int) *lan {
	l := &lan{t: t, now: 1}
	for i := range n {
		h := &host{lan: l, addr: address(i)}
		l.hosts = append(l.hosts, h)
		h.restart()
		h.announce()
	}
	l.linkAll()
	l.expectAllFound()
	return l
}

// linkAll brings up a link for each sighting, as the wire does. A throng waits for that.
func (l *lan) linkAll() {
	for _, h := range l.hosts {
		for _, other := range l.hosts {
			if h.sighted[other.self] == other.addr {
				h.confirm(l.now, other.self, other.addr)
				other.confirm(l.now, h.self, h.addr)
				l.deliver()
			}
		}
	}
}

func (l *lan) deliver() {
	for ; len(l.queue) > 0; l.queue = l.queue[1:] {
		f := l.queue[0]
		l.recorded = append(l.recorded, f)
		for _, h := range l.hosts {
			if h.addr == f.to && (l.cut == nil || !l.cut(f.from, f.to)) {
				h.take(f)
			}
		}
	}
}

func (h *host) take(f flight) bool {
	switch f.message.kind {
	case kindBeacon:
		return h.beacon(h.lan.now, f.from, &f.message)
	case kindHello:
		return h.hello(h.lan.now, f.from, &f.message)
	}
	return h.gossip(h.lan.now, f.from, &f.message)
}

func (l *lan) run(d time.Duration) {
	for range d / tickInterval {
		l.now = l.now.Add(tickInterval)
		for _, h := range l.hosts {
			h.tick(l.now)
			l.deliver()
		}
	}
}

func (l *lan) forgetSightings() {
	for _, h := range l.hosts {
		clear(h.sighted)
	}
}

func (l *lan) expectAllFound() {
	l.t.Helper()
	for _, h := range l.hosts {
		for _, other := range l.hosts {
			if got := h.sighted[other.self]; h != other && got != other.addr {
				l.t.Fatalf("%v sees %v at %v", h.addr, other.addr, got)
			}
		}
	}
}

func TestTenMinutePartitionHealsWithoutMulticast(t *testing.T) {
	l := newLAN(t, 20)
	l.cut = func(from, to netip.AddrPort) bool { return from.Addr().As4()[3]%2 != to.Addr().As4()[3]%2 }
	l.run(10 * time.Minute)
	l.forgetSightings()
	l.run(2 * time.Second)
	if n := len(l.hosts[0].sighted); n != 9 {
		t.Fatalf("%d sessions are sighted during the partition, want the 9 on this side", n)
	}
	l.cut = nil
	l.run(2 * time.Second)
	l.expectAllFound()
}

func TestAddressChangesAreFollowedWithoutMulticast(t *testing.T) {
	for name, moves := range map[string][]int{"one moves": {9, 1, 2}, "two swap": {1, 0, 2}, "all rotate": {1, 2, 0}} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, 3)
			for i, to := range moves {
				if to != i {
					l.hosts[i].moveTo(address(to))
				}
			}
			l.deliver()
			l.run(2 * time.Second)
			l.expectAllFound()
		})
	}
}

func TestRestartedPeerIsFoundAndItsOldSessionForgotten(t *testing.T) {
	l := newLAN(t, 3)
	l.hosts[0].restart()
	l.run(5 * time.Second)
	l.expectAllFound()
	l.run(10 * time.Second)
	if n := len(l.hosts[1].contacts); n != 2 {
		t.Fatalf("%d contacts, want 2", n)
	}
}

func record(l *lan) []flight {
	l.hosts[1].announce()
	l.hosts[1].sendGossip(0, l.hosts[0].self, []byte("news"))
	l.run(5 * time.Second)
	return l.recorded
}

func TestRecordingsLeaveNoStateAfterARestart(t *testing.T) {
	l := newLAN(t, 3)
	recording := record(l)
	victim := l.hosts[0]
	l.hosts = l.hosts[:1]
	victim.restart()
	for _, f := range recording {
		if victim.take(f) && f.message.kind == kindGossip {
			t.Error("recorded gossip was taken")
		}
	}
	l.run(3 * time.Second)
	if len(victim.contacts)+len(victim.sighted) > 0 {
		t.Fatalf("contacts %v, sightings %v", victim.contacts, victim.sighted)
	}
}

func TestRecordingsOfALivePeerAreRefused(t *testing.T) {
	l := newLAN(t, 2)
	for _, f := range record(l) {
		if f.to != l.hosts[0].addr {
			continue
		}
		f.from = address(99)
		if l.hosts[0].take(f) || len(l.queue) > 0 {
			t.Fatalf("taken or answered: %+v", f.message)
		}
	}
}

func TestLateAnswerProvesNothing(t *testing.T) {
	l := newLAN(t, 1)
	h := l.hosts[0]
	answer := message{kind: kindHello, from: 77, seq: 1, answer: challenge{h.self, l.now, address(5)}}
	if h.hello(l.now.Add(challengeLife+1), address(5), &answer) || len(h.contacts) > 0 {
		t.Fatal("a late answer was taken")
	}
	if !h.hello(l.now.Add(challengeLife), address(5), &answer) || h.sighted[77] != address(5) {
		t.Fatal("a timely answer was refused")
	}
}

func TestIdleTrafficOfAPeerDoesNotGrowWithTheCluster(t *testing.T) {
	for _, n := range []int{3, 60} {
		l := newLAN(t, n)
		l.recorded = nil
		l.run(time.Minute)
		if perPeer := float64(len(l.recorded)) / 60 / float64(n); perPeer > 2*checkBudget {
			t.Errorf("%d peers each send %.1f packets a second", n, perPeer)
		}
	}
}

func TestOwnAddressIsNotTakenForAnothers(t *testing.T) {
	l := newLAN(t, 1)
	h := l.hosts[0]
	h.learn(l.now, 77, h.addr, address(5))
	if len(l.queue) != 1 || l.queue[0].to != address(5) {
		t.Fatalf("asked: %+v", l.queue)
	}
}

func TestTablesAreBounded(t *testing.T) {
	l := newLAN(t, 2)
	h := l.hosts[0]
	for i := range maxContacts + 10 {
		l.hosts[1].ask(l.now, h.addr)
		h.ask(l.now, l.hosts[1].addr)
		l.deliver()
		l.now++
		h.learn(l.now, ids.Session(100+i))
		h.learn(l.now, l.hosts[1].self, address(2+i%200))
	}
	c := h.proven(l.hosts[1].self)
	if len(h.contacts) != maxContacts || len(h.bySession) != maxContacts || c == nil || len(c.leads) > maxLeads {
		t.Fatalf("%d contacts, %d indexed; the live one is %+v", len(h.contacts), len(h.bySession), c)
	}
}
