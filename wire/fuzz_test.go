package wire

import (
	"bytes"
	"reflect"
	"testing"
)

func FuzzParseKey(f *testing.F) {
	f.Add([]byte("\ufeff" + testKeys.Send.Text() + "\r\n"))
	f.Add([]byte("not a key"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := ParseKey(text); err == nil {
			if again, err := ParseKey([]byte(key.Text())); err != nil || again != key {
				t.Fatalf("the key does not survive a round trip: %v", err)
			}
		}
	})
}

func FuzzEnvelope(f *testing.F) {
	e := NewEnvelope(testKeys)
	f.Add(e.seal(nil, FirstDiscoveryKind, [saltSize]byte{}, []byte("beacon")))
	f.Add([]byte("\x28peer"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if _, plain, err := e.Open(nil, packet); err == nil && string(plain) != "beacon" {
			t.Fatalf("opened a forgery: %q", plain)
		}
	})
}

func FuzzHandshake(f *testing.F) {
	f.Add((&handshake{step: stepOffer, from: linkEnd{session: 1, number: 2}, to: 3, age: 4}).append(nil))
	f.Fuzz(func(t *testing.T, plain []byte) {
		var h, again handshake
		if h.read(plain) && (!again.read(h.append(nil)) || again != h) {
			t.Fatalf("%+v became %+v", h, again)
		}
	})
}

func sampleBodies() (bodies [][]byte) {
	whole, start := piece{data: []byte("whole")}.append(nil), piece{more: true, data: []byte("start")}.append(nil)
	for _, b := range []body{
		{probe: true, datagrams: []byte("\x01a\x00")},
		{heard: true, acks: [lanes]ack{{present: true, next: 1, ahead: 6, repaired: true}}},
		{chunks: [lanes]chunk{{pieces: start}, {seq: 9, restart: true, pieces: whole}}},
		{chunks: [lanes]chunk{{seq: 1, resent: true, pieces: piece{continues: true}.append(nil)}}},
	} {
		bodies = append(bodies, b.append(nil))
	}
	return bodies
}

func FuzzBody(f *testing.F) {
	for _, plain := range sampleBodies() {
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		var b, again body
		if !b.read(plain) {
			return
		}
		if len(b.datagrams) == 0 {
			b.datagrams = nil
		}
		if !again.read(b.append(nil)) || !reflect.DeepEqual(again, b) {
			t.Fatalf("%+v became %+v", b, again)
		}
	})
}

// FuzzSealedContent plays a peer that has the key and sends anything. Its other
// links must be unharmed.
func FuzzSealedContent(f *testing.F) {
	for _, plain := range sampleBodies() {
		f.Add(kindData, plain, sampleBodies()[3])
	}
	f.Add(kindForward, []byte("\x00\x00\x00\x00\x00\x00\x00\x03\x11"), []byte{1})
	f.Add(kindForwarded, []byte("\x13\x00\x00\x00\x01"), []byte{})
	f.Fuzz(func(t *testing.T, kind uint8, first, second []byte) {
		w := newCluster(t, 1, 3)
		rogue, a, b := w.nodes[0], w.nodes[1], w.nodes[2]
		a.send(rogue, Locks, numbered(0, 4*maxPiece))
		w.flush(a)
		for _, plain := range [][]byte{first, second} {
			a.Receive(w.now, rogue.addr, rogue.links[a.session].cipher.seal(nil, kind%FirstDiscoveryKind, plain))
		}
		a.send(b, Locks, numbered(0, 4))
		w.await(ms, a, b, 1)
		w.run(10 * ms)
	})
}

func FuzzReceive(f *testing.F) {
	w, a, b := newPair(f)
	a.send(b, Locks, []byte("hello"))
	w.run(ms)
	for _, sent := range w.recorded {
		f.Add(sent.packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		w := newNetwork(t, 1, 2)
		a := w.nodes[0]
		w.run(2 * cookieLife)
		if a.Receive(w.now, address(66), bytes.Clone(packet)); len(a.links) > 0 {
			t.Fatal("a packet that answers nothing made state")
		}
	})
}
