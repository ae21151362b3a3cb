package wire

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"
)

func TestMessagesWaitForTheHandshake(t *testing.T) {
	w := newNetwork(t, 1, 3)
	a, b, other := w.nodes[0], w.nodes[1], w.nodes[2]
	b.addr = netip.MustParseAddrPort("[fe80::2%eth0]:7000")
	a.send(b, Locks, numbered(0, 4))
	a.SendDatagram(b.session, numbered(1, MaxDatagram))
	w.run(50 * ms)
	for _, addr := range []netip.AddrPort{a.addr, other.addr, b.addr, address(99)} {
		a.Sighted(w.now, b.session, addr)
	}
	w.await(ms, a, b, 1)
	wantNumbers(t, b.datagrams, 1)
	if !slices.Equal(a.ups, []session{b.session}) || !slices.Equal(b.ups, []session{a.session}) || a.info(b).Addr != b.addr {
		t.Errorf("links up: %v and %v; %+v", a.ups, b.ups, a.info(b))
	}
	if s := other.Stats(); s.Sent != 0 || s.Dropped == 0 || len(other.links) != 0 {
		t.Errorf("the peer at a wrong address reacted: %+v", s)
	}
}

func TestLinkFollowsSwappedAddresses(t *testing.T) {
	w := newCluster(t, 1, 3)
	a, b := w.nodes[0], w.nodes[1]
	for i, n := range w.nodes {
		n.addr = address((i+1)%3 + 1)
	}
	w.sightAll()
	a.send(b, Locks, numbered(0, 4))
	w.await(50*ms, a, b, 1)
	if w.run(ms); a.info(b).Addr != b.addr || b.info(a).Addr != a.addr {
		t.Errorf("addresses are %v and %v", a.info(b).Addr, b.info(a).Addr)
	}
}

func TestIdleLinkFollowsASightingAndFallsSilent(t *testing.T) {
	w, a, b := newPair(t)
	a.addr, b.addr = address(8), address(9)
	w.cut(a, b)
	w.sightAll()
	w.run(time.Second)
	clear(w.cuts)
	w.sightAll()
	if w.run(time.Second); a.info(b).Addr != b.addr || b.info(a).Addr != a.addr {
		t.Errorf("addresses are %v and %v", a.info(b).Addr, b.info(a).Addr)
	}
	if n := w.packetsDuring(func() { w.sightAll(); w.run(time.Minute) }); n != 0 {
		t.Errorf("%d packets on an idle link", n)
	}
}

func TestKeptLinkResumesAfterALongPartition(t *testing.T) {
	w, a, b := newPair(t)
	w.cut(a, b)
	a.send(b, Locks, numbered(0, 4))
	a.send(b, Locks, numbered(1, 50*maxPiece))
	if n := w.packetsDuring(func() { w.run(10 * time.Minute) }); n > 12*600 {
		t.Errorf("%d packets a second went to a dead peer", n/600)
	}
	clear(w.cuts)
	w.await(keptRetryLimit+5*ms, a, b, 2)
	w.run(5 * time.Second)
	wantNumbers(t, b.from(a, Locks), 0, 1)
	if len(a.ups) != 1 || len(a.gones)+len(b.gones) != 0 {
		t.Errorf("links up %v, gone %v and %v", a.ups, a.gones, b.gones)
	}
}

func TestLinkForgottenOnOneSideIsMadeAgain(t *testing.T) {
	w, a, b := newPair(t)
	b.Keep(nil)
	w.cuts[[2]*node{b, a}] = true
	a.send(b, Locks, numbered(0, 4)) // delivered, but its ack is lost
	w.await(ms, a, b, 1)
	w.cut(a, b)
	w.run(forgetAfter + time.Second)
	if !slices.Equal(b.gones, []session{a.session}) || len(b.links) != 0 {
		t.Fatalf("links gone: %v", b.gones)
	}
	w.keepAll()
	a.send(b, Locks, numbered(1, 4))
	w.run(10 * time.Minute)
	clear(w.cuts)
	w.await(1500*ms, a, b, 2)
	b.send(a, Locks, numbered(2, 4))
	w.run(time.Second)
	wantNumbers(t, b.from(a, Locks), 0, 1)
	wantNumbers(t, a.from(b, Locks), 2)
}

func TestLinkMadeAgainHasNewKeys(t *testing.T) {
	w, a, b := newPair(t)
	firstPacket := func() []byte {
		unused := *a.links[b.session].cipher
		unused.counter = 0
		return unused.seal(nil, kindData, make([]byte, 16))[linkHeader:][:16]
	}
	before, oldEnd := firstPacket(), b.links[a.session].local
	b.Keep(nil)
	w.run(2 * forgetAfter)
	a.send(b, Locks, numbered(0, 4))
	w.await(300*ms, a, b, 1)
	if bytes.Equal(before, firstPacket()) {
		t.Error("the new link has the old key stream")
	}
	late := handshake{step: stepOffer, from: oldEnd, to: a.session, echo: a.cookieFor(b.session, w.now)}
	if a.Receive(w.now, b.addr, b.sealHandshake(w.now, late)); bytes.Equal(before, firstPacket()) {
		t.Error("a late offer brought the old keys back")
	}
}

func TestRecordedPacketsChangeNothing(t *testing.T) {
	for name, between := range map[string]func(w *network){
		"on the same link": func(*network) {},
		"after a restart":  func(w *network) { w.nodes[1].restart() },
		"after all forget": func(w *network) {
			for _, n := range w.nodes {
				n.Keep(nil)
			}
			w.run(2 * forgetAfter)
		},
		"on a link made again": func(w *network) {
			w.nodes[1].Keep(nil)
			w.run(2 * forgetAfter)
			w.sightAll()
			w.run(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCluster(t, 1, 3)
			a, b := w.nodes[0], w.nodes[1]
			for i := range 2 {
				a.send(b, Locks, numbered(i, 4))
				b.SendDatagram(a.session, numbered(i, 4))
				w.run(time.Second)
				w.cut(a, b)
			}
			recorded, ciphers := w.recorded, []*linkCipher{a.links[b.session].cipher, b.links[a.session].cipher}
			clear(w.cuts)
			between(w)
			before := w.snapshot()
			for _, f := range recorded {
				// To an end that is still the same, a lost packet is not a replay: it is late.
				if f.lost && slices.ContainsFunc(w.at(f.to).live, func(l *link) bool { return slices.Contains(ciphers, l.cipher) }) {
					continue
				}
				w.deliver(f)
				f.from = address(66)
				w.deliver(f)
			}
			w.run(100 * ms)
			if after := w.snapshot(); !slices.Equal(before, after) {
				t.Errorf("before %v\nafter  %v", before, after)
			}
		})
	}
}

type nodeState struct {
	links, ups, delivered int
	addrs                 [3]netip.AddrPort
}

func (w *network) snapshot() (states []nodeState) {
	for _, n := range w.nodes {
		s := nodeState{links: len(n.links), ups: len(n.ups), delivered: len(n.datagrams)}
		for _, messages := range n.messages {
			s.delivered += len(messages)
		}
		for i, peer := range w.nodes {
			s.addrs[i] = n.info(peer).Addr
		}
		states = append(states, s)
	}
	return states
}

func TestHintsAreBoundedAndExpire(t *testing.T) {
	w := newNetwork(t, 1, 2)
	a, b := w.nodes[0], w.nodes[1]
	for i := range 3 * maxHints {
		a.Sighted(w.now, session(1000+i), address(66))
	}
	a.Sighted(w.now, b.session, b.addr)
	if len(a.links) > maxHints {
		t.Errorf("%d hints are held", len(a.links))
	}
	if w.run(hintLife); len(a.links) != 1 || len(a.ups) != 1 || len(a.gones) != 0 {
		t.Errorf("%d links are left; up %v, gone %v", len(a.links), a.ups, a.gones)
	}
}

func TestJunkIsCountedAndUnanswered(t *testing.T) {
	w, a, b := newPair(t)
	hello := bytes.Clone(b.sealHandshake(w.now, handshake{to: a.session}))
	b.SetKeys(Keyring{Send: Key{9}})
	junk := [][]byte{nil, {0x11}, append([]byte{0x20}, hello[1:]...), b.sealHandshake(w.now, handshake{to: a.session})}
	for i := range 2000 {
		packet := make([]byte, w.random.IntN(2*MaxPacket)+linkHeader)
		for j := range packet {
			packet[j] = byte(w.random.Uint32())
		}
		copy(packet, []byte{byte(i), 0, 0, 0, 1})
		junk = append(junk, packet)
	}
	want := a.Stats()
	want.Received += uint64(len(junk))
	want.Dropped += uint64(len(junk))
	want.OtherKey, want.OtherVersion = 1, 1
	for _, packet := range junk {
		a.Receive(w.now, address(66), packet)
	}
	if w.run(time.Second); a.Stats() != want || a.info(b).Addr != b.addr {
		t.Errorf("got %+v, want %+v", a.Stats(), want)
	}
}

func TestKeyRotationLosesNothingAndEndsTheOldKey(t *testing.T) {
	w, a, b := newPair(t)
	old, fresh := testKeys.Send, Key{2}
	for _, keys := range []Keyring{{old, []Key{fresh}}, {fresh, []Key{old}}, {Send: fresh}} {
		for _, n := range w.nodes {
			n.SetKeys(keys)
			a.SendDatagram(b.session, nil)
			b.SendDatagram(a.session, nil)
			w.run(ms)
		}
	}
	if len(a.datagrams) != 6 || len(b.datagrams) != 6 {
		t.Fatalf("%d and %d of 6 datagrams arrived", len(a.datagrams), len(b.datagrams))
	}
	a.SetKeys(testKeys)
	a.send(b, Locks, nil)
	if w.run(time.Second); len(b.from(a, Locks)) != 0 || b.Stats().OtherKey == 0 {
		t.Errorf("the old key was taken, or not reported: %+v", b.Stats())
	}
}

func TestReplayWindowAgreesWithASet(t *testing.T) {
	random := newNetwork(t, 1, 0).random
	var w replayWindow
	seen, highest := map[uint64]bool{}, uint64(0)
	for range 100_000 {
		counter := highest + random.Uint64N(1<<random.IntN(13))
		counter -= min(counter, random.Uint64N(1<<random.IntN(13)))
		want := !seen[counter] && counter+replayWindowSize > highest
		if got := w.take(counter); got != want {
			t.Fatalf("take(%d) = %v with highest %d", counter, got, highest)
		}
		seen[counter], highest = true, max(highest, counter)
	}
}
