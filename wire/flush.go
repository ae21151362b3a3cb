package wire

import (
	"net/netip"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// Next is when Flush is next needed: a time already past if there is something
// to send, and clock.Never if there is nothing to send or to forget.
func (e *Endpoint) Next() clock.Instant {
	if len(e.active) > 0 || len(e.outbox.packets) > 0 {
		return e.now
	}
	return min(e.timers.next(), e.nextTurn())
}

// Flush sends all that is due. Its cost follows the number of links with work
// to do. A packet is valid only during emit, which must not call the Endpoint.
func (e *Endpoint) Flush(now clock.Instant, emit func(to netip.AddrPort, packet []byte)) {
	e.now = now
	e.giveTurn(now)
	e.stats.Sent += e.outbox.drain(emit)
	for e.timers.next() <= now {
		l := e.timers[0]
		e.timers.set(l, clock.Never)
		e.activate(l)
	}
	for i := 0; i < len(e.active); i++ { // LinkGone may add more
		if l := e.active[i]; !l.forgotten() {
			l.active = false
			e.serve(now, l)
			e.stats.Sent += e.outbox.drain(emit)
		}
	}
	clear(e.active)
	e.active = e.active[:0]
}

func (e *Endpoint) serve(now clock.Instant, l *link) {
	l.unkept.start(now)
	switch {
	case now >= l.forgetAt():
		s, wasUp := l.session, l.up()
		e.forget(l)
		if wasUp {
			e.host.LinkGone(now, s)
		}
	case l.up():
		e.timers.set(l, min(e.serveUp(now, l), l.forgetAt()))
	default:
		e.timers.set(l, min(e.serveDown(now, l), l.forgetAt()))
	}
}

// serveDown dials while there is a reason to. It returns when it is next due.
func (e *Endpoint) serveDown(now clock.Instant, l *link) clock.Instant {
	needed := len(l.datagrams) > 0 || l.senders[Locks].queue.size+l.senders[Bulk].queue.size > 0
	if !needed && now >= l.dialUntil {
		return clock.Never
	}
	if now >= l.dialAt {
		if !needed && !e.hurries() && l.session != e.crowd.lowest {
			e.awaitTurn(l)
			return clock.Never
		}
		e.dial(now, l, firstDialRetry, l.retryLimit())
	}
	if l.datagramWait.past(now, datagramLife) {
		l.datagrams, l.datagramWait = emptied(l.datagrams), 0
	}
	if len(l.datagrams) == 0 {
		return l.dialAt
	}
	l.datagramWait.start(now)
	return min(l.dialAt, clock.Instant(l.datagramWait).Add(datagramLife))
}

// serveUp sends what the windows allow. It returns when it is next due.
func (e *Endpoint) serveUp(now clock.Instant, l *link) clock.Instant {
	timeout := e.stretch(l.rtt.timeout())
	for lane := range lanes {
		if s := &l.senders[lane]; now >= s.deadline(timeout, l.retryLimit()) {
			s.timeOut()
		}
	}
	for datagrams := l.datagrams; ; {
		var b body
		b.datagrams, datagrams = splitDatagrams(datagrams)
		e.addLanes(now, l, &b)
		if !b.hasPayload() && now < l.replyAt {
			break
		}
		e.sendBody(now, l, &b)
	}
	l.datagrams, l.datagramWait = emptied(l.datagrams), 0
	due := l.replyAt
	for lane := range lanes {
		due = min(due, l.senders[lane].deadline(timeout, l.retryLimit()))
	}
	return due
}

// splitDatagrams takes as many datagrams off the front as fit one packet.
func splitDatagrams(all []byte) (first, rest []byte) {
	rest = all
	for r := codec.NewReader(all); len(rest) > 0; rest = r.Rest() {
		r.Bytes()
		if lengthSize+len(all)-len(r.Rest()) > bodyRoom {
			break
		}
	}
	return all[:len(all)-len(rest)], rest
}

func (e *Endpoint) addLanes(now clock.Instant, l *link, b *body) {
	room := bodyRoom
	if len(b.datagrams) > 0 {
		room -= lengthSize + len(b.datagrams)
	}
	for lane := range lanes {
		c := l.senders[lane].next(now, room)
		if len(c.pieces) > 0 {
			b.chunks[lane] = c
			room -= chunkOverhead + len(c.pieces)
		}
		if c.resent {
			e.stats.Retransmitted++
		}
	}
}

func (e *Endpoint) sendBody(now clock.Instant, l *link, b *body) {
	for lane := range lanes {
		// Repeating an ack beside a chunk saves a retransmission if the first was lost.
		if r := &l.receivers[lane]; r.unacked > 0 || len(b.chunks[lane].pieces) > 0 {
			b.acks[lane] = r.ack()
		}
	}
	l.replyAt = clock.Never
	demands := l.path.stamp(now, b)
	e.transmit(now, l, l.cipher.seal(e.scratch.sealed[:], kindData, b.append(e.scratch.body[:0])), demands)
	// A peer that has forgotten the link drops our packets in silence. If it has
	// not, the handshake changes nothing.
	if demands && l.path.ignored.past(now, e.detourAfter(l, redialAfter)) && now >= l.dialAt && l.path.searchDue(now) {
		e.dial(now, l, redialAfter, otherRetryLimit)
	}
}
