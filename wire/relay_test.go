package wire

import (
	"fmt"
	"testing"
	"time"
)

// ask repeats a datagram every 20 ms, as a lease renewal does, and returns how
// long the answer took.
func (w *network) ask(a, b *node) time.Duration {
	w.Helper()
	b.onDatagram = func(from session, msg []byte) { b.SendDatagram(from, msg) }
	start, answers := w.now, len(a.datagrams)
	for range 100 {
		a.SendDatagram(b.session, numbered(0, MaxDatagram))
		if w.runUntil(20*ms, func() bool { return len(a.datagrams) > answers }) {
			return w.now.Sub(start)
		}
	}
	w.Fatal("no answer came")
	return 0
}

func (w *network) setRelays(relays ...*node) {
	var sessions []session
	for _, r := range relays {
		sessions = append(sessions, r.session)
	}
	for _, n := range w.nodes {
		n.SetRelays(sessions)
	}
}

var cutKinds = map[string]func(w *network, a, b *node){
	"both ways": (*network).cut,
	"outward":   func(w *network, a, b *node) { w.cuts[[2]*node{a, b}] = true },
	"inward":    func(w *network, a, b *node) { w.cuts[[2]*node{b, a}] = true },
}

func TestDatagramsSwitchToARelayAndBack(t *testing.T) {
	for name, cut := range cutKinds {
		t.Run(name, func(t *testing.T) {
			w := newCluster(t, 1, 3)
			a, b := w.nodes[0], w.nodes[1]
			w.setRelays(w.nodes...)
			w.ask(a, b)
			w.run(200 * ms)
			cut(w, a, b)
			if took := w.ask(a, b); took > 150*ms {
				t.Errorf("the switch took %v", took)
			}
			for i := range 20 {
				w.run(200 * ms)
				if took := w.ask(a, b); took > ms {
					t.Errorf("relayed exchange %d took %v", i, took)
				}
			}
			if !a.info(b).Relayed && !b.info(a).Relayed || len(w.nodes[2].datagrams) > 0 {
				t.Error("the link is not reported as relayed, or the relay got a datagram")
			}
			clear(w.cuts)
			for range 3 {
				w.run(200 * ms)
				w.ask(a, b)
			}
			if n := w.packetsDuring(func() { w.ask(a, b); w.run(time.Second) }); n != 2 || a.info(b).Relayed || b.info(a).Relayed {
				t.Errorf("an exchange on the healed link takes %d packets", n)
			}
		})
	}
}

func TestLanesSwitchToARelay(t *testing.T) {
	for name, cut := range cutKinds {
		t.Run(name, func(t *testing.T) {
			w := newCluster(t, 1, 3)
			a, b := w.nodes[0], w.nodes[1]
			cut(w, a, b)
			for i, limit := range []time.Duration{150 * ms, 5 * ms, 5 * ms} {
				a.send(b, Locks, numbered(i, 100*maxPiece))
				if !w.runUntil(limit, func() bool { return a.Backlog(b.session, Locks) == 0 }) {
					t.Fatalf("message %d took over %v", i, limit)
				}
				w.run(time.Second)
			}
			wantNumbers(t, b.from(a, Locks), 0, 1, 2)
		})
	}
}

func TestHandshakeGoesThroughARelay(t *testing.T) {
	for name, cut := range cutKinds {
		for _, sighted := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", sighted ", sighted), func(t *testing.T) {
				w := newNetwork(t, 1, 3)
				a, b, relay := w.nodes[0], w.nodes[1], w.nodes[2]
				cut(w, a, b)
				w.keepAll()
				relay.Sighted(w.now, a.session, a.addr)
				relay.Sighted(w.now, b.session, b.addr)
				w.run(ms)
				if sighted {
					a.Sighted(w.now, b.session, b.addr)
				}
				if took := w.ask(a, b); took > 150*ms {
					t.Errorf("the first answer took %v", took)
				}
				clear(w.cuts)
				w.sightAll()
				for range 3 {
					w.run(200 * ms)
					w.ask(a, b)
				}
				if info := a.info(b); info.Relayed || info.Addr != b.addr {
					t.Errorf("the healed link is not direct: %+v", info)
				}
			})
		}
	}
}

func TestTheOneWorkingRelayIsFound(t *testing.T) {
	for good := 2; good < 7; good++ { // the last is not among the relays
		t.Run(fmt.Sprint("node ", good), func(t *testing.T) {
			w := newCluster(t, uint64(good), 7)
			a, b := w.nodes[0], w.nodes[1]
			w.setRelays(w.nodes[2:6]...)
			for i, n := range w.nodes {
				if i != good {
					w.cut(n, b)
				}
			}
			if took := w.ask(a, b); good < 6 && took > 150*ms+time.Duration(good-2)*40*ms {
				t.Errorf("the search took %v", took)
			}
			for range 5 {
				w.run(200 * ms)
				if took := w.ask(a, b); took > ms {
					t.Errorf("a later exchange took %v", took)
				}
			}
		})
	}
}

func TestDeadPeerCostsTheRelaysLittle(t *testing.T) {
	w := newCluster(t, 1, 3)
	a, dead, relay := w.nodes[0], w.nodes[1], w.nodes[2]
	w.cut(a, dead)
	w.cut(relay, dead)
	const seconds = 60
	for range seconds * 100 {
		a.SendDatagram(dead.session, nil)
		w.run(10 * ms)
	}
	if got := relay.Stats().Received; got > 10*seconds {
		t.Errorf("the relay got %d packets a second", got/seconds)
	}
}
