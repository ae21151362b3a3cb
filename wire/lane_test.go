package wire

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func newPair(t testing.TB) (w *network, a, b *node) {
	w = newCluster(t, 1, 2)
	return w, w.nodes[0], w.nodes[1]
}

func TestRequestWithAckFits64BytesAsCountersWrap(t *testing.T) {
	w, a, b := newPair(t)
	for _, l := range []*link{a.links[b.session], b.links[a.session]} {
		const counter, seq = 5<<32 - 3, 7<<seqBits - 3
		l.cipher.counter, l.cipher.replay.next = counter, counter
		l.senders[Locks].first, l.receivers[Locks].next = seq, seq
	}
	b.onMessage = func(_ session, msg []byte) { b.send(a, Locks, msg) }
	w.recorded = nil
	for i := range 6 {
		a.send(b, Locks, numbered(i, 29))
		w.await(ms, b, a, i+1)
	}
	wantNumbers(t, a.from(b, Locks), 0, 1, 2, 3, 4, 5)
	if len(w.recorded) != 12 {
		t.Errorf("6 exchanges took %d packets", len(w.recorded))
	}
	for _, f := range w.recorded {
		if len(f.packet) > 64 {
			t.Errorf("a packet has %d bytes", len(f.packet))
		}
	}
}

func TestLanesAndDatagramsShareAPacket(t *testing.T) {
	w, a, b := newPair(t)
	for i := range 10 {
		a.send(b, Lane(i%2), numbered(i, 20))
		a.SendDatagram(b.session, nil)
	}
	if n := w.packetsDuring(func() { w.run(time.Second) }); n != 2 || len(b.datagrams) != 10 {
		t.Errorf("%d packets and %d datagrams, want one packet, its ack and 10", n, len(b.datagrams))
	}
	wantNumbers(t, b.from(a, Locks), 0, 2, 4, 6, 8)
	wantNumbers(t, b.from(a, Bulk), 1, 3, 5, 7, 9)
}

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	w, a, b := newPair(t)
	sizes := []int{0, 1, 31, 32, maxPiece - 1, maxPiece, maxPiece + 1, 2 * maxPiece, 0, 1 << 20}
	for i, size := range sizes {
		a.send(b, Locks, numbered(i, size)[:size])
	}
	w.await(time.Second, a, b, len(sizes))
	for i, size := range sizes {
		if !bytes.Equal(b.from(a, Locks)[i], numbered(i, size)[:size]) {
			t.Errorf("the message of %d bytes is damaged", size)
		}
	}
}

func TestQueueIsBounded(t *testing.T) {
	_, a, b := newPair(t)
	huge := make([]byte, MaxMessage+1)
	if err := a.Send(b.session, Bulk, huge); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too large a message: %v", err)
	}
	a.send(b, Bulk, huge[:MaxMessage])
	if err := a.Send(b.session, Bulk, huge[:MaxMessage]); !errors.Is(err, ErrQueueFull) || a.Backlog(b.session, Bulk) != MaxMessage {
		t.Errorf("a full queue: %v, backlog %d", err, a.Backlog(b.session, Bulk))
	}
	a.send(b, Locks, nil)
	if err := a.Send(a.session, Locks, nil); !errors.Is(err, ErrSelf) {
		t.Errorf("a message to itself: %v", err)
	}
}

func TestReassemblyIsBounded(t *testing.T) {
	r := receiver{assembling: true, partial: make([]byte, MaxMessage)}
	var got [][]byte
	pieces := piece{data: numbered(1, 4)}.append(piece{continues: true, data: numbered(0, 4)}.append(nil))
	r.unpack(pieces, func(msg []byte) { got = append(got, msg) })
	wantNumbers(t, got, 1)
	if r.partial != nil {
		t.Error("the oversized message is still held")
	}
}

func TestBurstStaysInsideTheWindow(t *testing.T) {
	w, a, b := newPair(t)
	const burst = 100_000
	for i := range burst {
		a.send(b, Locks, numbered(i, 20))
	}
	done := w.runUntil(50*ms, func() bool {
		if len(w.flying) > window {
			t.Fatalf("%d packets are in flight", len(w.flying))
		}
		return a.Backlog(b.session, Locks) == 0
	})
	if got := len(b.from(a, Locks)); !done || got != burst || a.Stats().Retransmitted != 0 {
		t.Fatalf("%d messages arrived; %+v", got, a.Stats())
	}
}

func TestLostPacketCostsRoundTrips(t *testing.T) {
	for name, test := range map[string]struct {
		followers int
		limit     time.Duration
	}{"the last packet": {0, 2 * ms}, "with others behind it": {5, 300 * time.Microsecond}} {
		t.Run(name, func(t *testing.T) {
			w, a, b := newPair(t)
			for i := range 1 + test.followers {
				a.send(b, Locks, numbered(i, maxPiece))
			}
			w.flush(a)
			w.flying = w.flying[1:]
			w.await(test.limit, a, b, 1+test.followers)
			if w.run(time.Second); a.Stats().Retransmitted != 1 {
				t.Errorf("%d retransmissions for one loss", a.Stats().Retransmitted)
			}
		})
	}
}

func TestLateReceiverCausesNoStorm(t *testing.T) {
	w, a, b := newPair(t)
	w.delay = 20 * ms
	a.send(b, Locks, numbered(0, window*maxPiece))
	w.run(time.Second)
	if got := a.Stats().Retransmitted; got > 8 || len(b.from(a, Locks)) != 1 {
		t.Errorf("%d retransmissions of %d chunks, none of them lost", got, window)
	}
	var before uint64
	for i := range 20 {
		before = a.Stats().Retransmitted
		a.send(b, Locks, numbered(i, 4))
		w.run(50 * ms)
	}
	if a.Stats().Retransmitted != before || a.info(b).RoundTrip < 40*ms {
		t.Errorf("the longer round trip was not learned: %+v", a.info(b))
	}
}

func TestExchangesCompleteAt30PercentLoss(t *testing.T) {
	w, a, b := newPair(t)
	w.loss = 0.3
	b.onMessage = func(_ session, msg []byte) { b.send(a, Locks, msg) }
	const exchanges = 2000
	start := w.now
	for i := range exchanges {
		a.send(b, Locks, numbered(i, 20))
		w.await(500*ms, b, a, i+1)
	}
	if mean := w.now.Sub(start) / exchanges; mean > 5*ms {
		t.Errorf("an exchange takes %v on average", mean)
	}
}

func TestDiscardDropsAHalfSentMessage(t *testing.T) {
	w, a, b := newPair(t)
	a.send(b, Locks, numbered(0, 10))
	a.send(b, Locks, numbered(1, 100*maxPiece))
	w.await(ms, a, b, 1)
	a.Discard(b.session, Locks)
	if got := a.Backlog(b.session, Locks); got != 0 {
		t.Errorf("backlog is %d after Discard", got)
	}
	a.send(b, Locks, numbered(2, 3*maxPiece))
	w.run(time.Second)
	wantNumbers(t, b.from(a, Locks), 0, 2)
}

func TestIdleLinkSendsNothing(t *testing.T) {
	w, a, b := newPair(t)
	b.onDatagram = func(from session, msg []byte) { b.SendDatagram(from, msg) }
	const rounds = 50
	packets := w.packetsDuring(func() {
		for range rounds {
			a.SendDatagram(b.session, []byte("renew"))
			w.run(200 * ms)
			w.sightAll()
		}
		w.run(time.Hour)
	})
	if packets != 2*rounds || len(a.datagrams) != rounds || a.Next() != never || b.Next() != never {
		t.Errorf("%d packets for %d answers; next due at %d and %d", packets, len(a.datagrams), a.Next(), b.Next())
	}
}
