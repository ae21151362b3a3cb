package wire

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// maxLinks bounds the links that are not kept.
	maxLinks = 8192
	// maxHints bounds the sessions that are only sighted.
	maxHints = 1024
)

// link is all that is known about one session.
type link struct {
	session ids.Session
	local   linkEnd
	cipher  *linkCipher // nil unless the link is up
	path    path
	rtt     roundTrip

	senders   [lanes]sender
	receivers [lanes]receiver
	replyAt   clock.Instant // when a packet must go, even with nothing to ride on

	datagrams    []byte // each with its length
	datagramWait stopwatch

	dials      int
	dialAt     clock.Instant
	dialUntil  clock.Instant
	awaitsTurn bool // it is in crowd.waiting

	kept     bool
	hintOnly bool          // nothing but a sighting, which may be a replay, speaks for it
	since    clock.Instant // any earlier link to the session was forgotten by then
	unkept   stopwatch
	heard    clock.Instant

	active    bool // it is in Endpoint.active
	due       clock.Instant
	heapIndex int
}

func (l *link) up() bool { return l.cipher != nil }

func (l *link) addressed() bool { return l.up() && l.path.addr.IsValid() }

// sound is whether the link seems to work directly.
func (l *link) sound(now clock.Instant) bool {
	return l.addressed() && !l.path.relayed && !l.overdue(now, relayAfter)
}

func (l *link) overdue(now clock.Instant, d time.Duration) bool {
	return l.path.asked.past(now, l.patience(d))
}

// patience stretches d on a slow network.
func (l *link) patience(d time.Duration) time.Duration { return max(d, 2*l.rtt.mean+probeDelay) }

func (l *link) retryLimit() time.Duration {
	if l.kept {
		return keptRetryLimit
	}
	return otherRetryLimit
}

func (l *link) forgetAt() clock.Instant {
	switch {
	case l.kept:
		return clock.Never
	case l.hintOnly && l.awaitsTurn:
		return l.dialUntil.Add(addressLife - hintLife)
	case l.hintOnly:
		return l.dialUntil
	}
	return max(l.heard, clock.Instant(l.unkept)).Add(forgetAfter)
}

// need returns the link to s, making it if there is room, for the next Flush to serve.
func (e *Endpoint) need(s ids.Session) *link {
	l := e.links[s]
	if l == nil {
		if l = e.newLink(s); l == nil {
			return nil
		}
	}
	l.hintOnly = false
	e.activate(l)
	return l
}

func (e *Endpoint) newLink(s ids.Session) *link {
	keptSince, kept := e.kept[s]
	if s == e.session || !kept && len(e.links) >= maxLinks+len(e.kept) {
		return nil
	}
	e.lastNumber++
	l := &link{
		session: s, local: linkEnd{e.session, e.lastNumber, e.newSalt()},
		kept: kept, since: cmp.Or(keptSince, e.now), replyAt: clock.Never, due: clock.Never,
	}
	e.links[s], e.numbered[l.local.number] = l, l
	heap.Push(&e.timers, l)
	e.crowd.lowest = min(e.crowd.lowest, s)
	return l
}

// newHint makes a link for a sighting, in place of the oldest such link if the table is full.
func (e *Endpoint) newHint(s ids.Session) *link {
	if e.hints.size == maxHints {
		if oldest := e.numbered[e.hints.pop()]; oldest != nil && oldest.hintOnly && !oldest.kept {
			e.forget(oldest)
		}
	}
	l := e.newLink(s)
	if l != nil {
		l.hintOnly = true
		e.hints.push(l.local.number)
	}
	return l
}

func (e *Endpoint) forget(l *link) {
	delete(e.links, l.session)
	delete(e.numbered, l.local.number)
	if l.up() {
		e.live = slices.DeleteFunc(e.live, func(other *link) bool { return other == l })
	}
	heap.Remove(&e.timers, l.heapIndex)
	if l.session == e.crowd.lowest {
		e.findLowest()
	}
	*l = link{} // other links may still point to it as their relay
}

func (l *link) forgotten() bool { return l.local.number == 0 }

func (e *Endpoint) activate(l *link) {
	if !l.active {
		l.active = true
		e.active = append(e.active, l)
	}
}

// timers is a heap of every link, by when it is next due.
type timers []*link

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due < t[j].due }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].heapIndex, t[j].heapIndex = i, j
}

func (t *timers) Push(v any) {
	l := v.(*link)
	l.heapIndex = len(*t)
	*t = append(*t, l)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	l := (*t)[last]
	(*t)[last] = nil
	*t = (*t)[:last]
	return l
}

func (t *timers) set(l *link, due clock.Instant) {
	l.due = due
	heap.Fix(t, l.heapIndex)
}

func (t timers) next() clock.Instant {
	if len(t) == 0 {
		return clock.Never
	}
	return t[0].due
}
