package wire

import (
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Throng is how many peers a peer links to promptly. Past that, it links at once
// only to those that it has something to send to, and to the rest at leisure.
const Throng = 16

const (
	// crowdSize is how many links an endpoint may have before it paces itself.
	crowdSize = 8
	// Handshakes that nothing waits for are turnGap apart for each link, or
	// throngTurnGap apart once there are more than Throng links.
	turnGap       = 500 * time.Microsecond
	throngTurnGap = time.Second
	// gatherTime lets a run of sightings show its size before any of them is dialled.
	gatherTime = 5 * time.Millisecond
	// lagHalfLife is how fast lateness is forgotten once handshakes stop showing it.
	lagHalfLife = time.Second
)

// crowd keeps many peers that start together from drowning each other. Their
// links grow as the square of their number, so all are late, and timers that
// took that for loss would add to the load.
type crowd struct {
	waiting fifo[uint32] // numbers of the links that wait for a turn to dial
	turnAt  clock.Instant
	hurry   bool
	// lowest is the lowest session with a link, or our own. Its links wait for no
	// turn, so that one peer soon knows everyone.
	lowest ids.Session

	// lag smooths the round trips of all handshakes. Each echoes the time of the
	// step that it answers, so loss does not lengthen them.
	lag      time.Duration
	measured clock.Instant
}

func (c *crowd) lagAt(now clock.Instant) time.Duration {
	return c.lag >> (max(now.Sub(c.measured), 0) / lagHalfLife)
}

func (c *crowd) sample(now clock.Instant, roundTrip time.Duration) {
	lag := c.lagAt(now)
	c.lag, c.measured = lag+(roundTrip-lag)/4, now
}

// Hurry says whether to link to every sighted peer at once, however many there
// are. It is for the few peers that all the others depend on.
func (e *Endpoint) Hurry(hurry bool) { e.crowd.hurry = hurry }

func (e *Endpoint) hurries() bool {
	return e.crowd.hurry || e.crowd.lowest == e.session || !e.crowded()
}

func (e *Endpoint) nextTurn() clock.Instant {
	switch {
	case e.crowd.waiting.size == 0:
		return clock.Never
	case e.hurries():
		return e.now
	}
	return e.crowd.turnAt
}

func (e *Endpoint) findLowest() {
	e.crowd.lowest = e.session
	for _, l := range e.timers {
		e.crowd.lowest = min(e.crowd.lowest, l.session)
	}
}

func (e *Endpoint) crowded() bool { return len(e.links) > crowdSize }

// stretch lengthens a wait for an answer while a crowd is late.
func (e *Endpoint) stretch(d time.Duration) time.Duration {
	if !e.crowded() {
		return d
	}
	return max(d, 4*e.crowd.lagAt(e.now))
}

// Thronged reports whether there are more than Throng peers, linked or only sighted.
func (e *Endpoint) Thronged() bool { return len(e.links) > Throng }

// detourAfter is how long l is silent before another way is tried. In a throng,
// the relays are the busiest peers, so those outside the view burden them late.
func (e *Endpoint) detourAfter(l *link, d time.Duration) time.Duration {
	if e.Thronged() && !l.kept {
		d = max(d, otherRetryLimit)
	}
	return e.stretch(d)
}

func (e *Endpoint) awaitTurn(l *link) {
	if !l.awaitsTurn && e.crowd.waiting.size < maxLinks {
		l.awaitsTurn = true
		e.crowd.waiting.push(l.local.number)
	}
}

// giveTurn dials the link that has waited longest. Many have come up meanwhile,
// dialled from the other end.
func (e *Endpoint) giveTurn(now clock.Instant) {
	for c := &e.crowd; e.nextTurn() <= now; {
		l := e.numbered[c.waiting.pop()]
		if l == nil {
			continue
		}
		l.awaitsTurn = false
		e.activate(l)
		if l.up() || now < l.dialAt {
			continue
		}
		e.dial(now, l, firstDialRetry, l.retryLimit())
		gap := time.Duration(len(e.links)) * turnGap
		if e.Thronged() {
			gap = throngTurnGap
		}
		c.turnAt = now.Add(e.stretch(gap))
	}
}
