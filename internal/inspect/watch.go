package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

const (
	// holdBack is how long events wait to be sorted. Without it, a grant from
	// one machine could be shown ahead of the release on another that allowed it.
	holdBack = 10 * time.Millisecond
	// maxHeld bounds the events that a watch keeps while its state is being gathered.
	maxHeld = 1 << 14
)

// Event is an api.Event whose listing, if it has one, is yet to be arranged.
type Event struct {
	api.Event
	found *Findings
}

// Complete may be called from any goroutine.
func (e *Event) Complete() api.Event {
	event := e.Event
	if e.found != nil {
		event.Listing = new(e.found.Listing())
	}
	return event
}

// watch is one local reader of events.
type watch struct {
	match    func(string) bool
	filter   api.Filter
	sink     func(Event)
	stopped  bool
	gathered *survey // set while the state is being gathered
	held     []api.Event
	missed   uint64
}

type pendingEvent struct {
	stamp ids.Stamp
	event api.Event
	// readers are the watches whose state does not include the event already.
	readers []*watch
	ripe    bool
}

// Watch sends sink the current state, and then each event, until stop is called.
func (in *Inspector) Watch(now clock.Instant, filter api.Filter, sink func(Event)) (stop func()) {
	in.now = now
	w := &watch{match: matcher(filter.Pattern), filter: filter, sink: sink}
	in.watches = append(in.watches, w)
	if len(in.watches) == 1 {
		in.subscribe()
	}
	in.observe()
	in.gather(w)
	return func() {
		w.stopped = true
		in.abandon(w.gathered)
		in.watches = slices.DeleteFunc(in.watches, func(other *watch) bool { return other == w })
		if len(in.watches) == 0 {
			in.sendToAll(message{kind: unsubscribe})
		}
		in.observe()
	}
}

func (in *Inspector) subscribe() { in.sendToAll(message{kind: subscribe, stamp: in.epoch.Start()}) }

// gather sends a watch a fresh state, in place of any that it still waits for.
func (in *Inspector) gather(w *watch) {
	in.flushAll()
	w.held = slices.DeleteFunc(w.held, func(e api.Event) bool { return e.Party != nil })
	in.abandon(w.gathered)
	w.gathered = in.survey(in.now, w.filter.Pattern, func(now clock.Instant, found *Findings) {
		held, missed := w.held, w.missed
		w.gathered, w.held, w.missed = nil, nil, 0
		w.sink(Event{api.Event{Type: api.EventState, Status: new(in.host.Status(now))}, found})
		for _, e := range held {
			w.emit(e)
		}
		if missed > 0 {
			in.tellMissed(w, missed)
		}
	})
}

func (w *watch) emit(e api.Event) {
	switch {
	case w.stopped:
	case w.gathered == nil:
		w.sink(Event{Event: e})
	case len(w.held) < maxHeld:
		w.held = append(w.held, e)
	default:
		w.missed++
	}
}

func (in *Inspector) queueHold(from ids.Session, at ids.Stamp, e locks.Entry, granted bool) {
	var readers []*watch
	for _, w := range in.watches {
		// A member's answer to a survey includes what it reported before.
		if w.match(e.Name) && (w.gathered == nil || !w.gathered.awaits(from)) {
			readers = append(readers, w)
		}
	}
	if len(readers) > 0 {
		event := api.Event{Type: holdEvent(e.Election, granted), Name: e.Name, Party: new(party(&e, in.members, in.timeLeft(e.Hold)))}
		in.pending = append(in.pending, pendingEvent{stamp: at, event: event, readers: readers})
	}
}

func holdEvent(election, granted bool) api.EventType {
	switch {
	case election && granted:
		return api.EventElected
	case election:
		return api.EventResigned
	case granted:
		return api.EventGrant
	}
	return api.EventRelease
}

func (in *Inspector) queueMessage(at ids.Stamp, m api.Message) {
	var readers []*watch
	for _, w := range in.watches {
		if w.filter.Messages && w.match(m.Name) {
			readers = append(readers, w)
		}
	}
	in.pending = append(in.pending, pendingEvent{stamp: at, event: api.Event{Type: api.EventMessage, Message: &m}, readers: readers})
}

// flush emits, in Lamport order, the events that have waited through a whole
// holdBack and any that come before those.
func (in *Inspector) flush() {
	slices.SortStableFunc(in.pending, func(a, b pendingEvent) int { return cmp.Compare(a.stamp, b.stamp) })
	due := 0
	for i := range in.pending {
		if in.pending[i].ripe {
			due = i + 1
		}
		in.pending[i].ripe = true
	}
	for _, p := range in.pending[:due] {
		for _, w := range p.readers {
			w.emit(p.event)
		}
	}
	in.pending = slices.Delete(in.pending, 0, due)
	in.flushAt = clock.Never
	if behind := in.catchUpSubscribers(); behind || len(in.pending) > 0 {
		in.flushAt = in.now.Add(holdBack)
	}
}

func (in *Inspector) flushAll() {
	for len(in.pending) > 0 {
		in.flush()
	}
}

func (in *Inspector) tellMissed(w *watch, count uint64) {
	if w.gathered != nil {
		w.missed += count
		return
	}
	w.emit(api.Event{Type: api.EventMissed, Missed: count})
	in.gather(w)
}

func (in *Inspector) reportMissed(count uint64) {
	in.flushAll()
	for _, w := range in.watches {
		in.tellMissed(w, count)
	}
}

func (in *Inspector) announce(e api.Event) {
	in.flushAll()
	for _, w := range in.watches {
		w.emit(e)
	}
}

func (in *Inspector) reportLease() {
	if !in.leased {
		in.announce(api.Event{Type: api.EventStalled, Reason: in.roster.Reason()})
		return
	}
	in.announce(api.Event{Type: api.EventReady})
	for _, w := range in.watches {
		in.gather(w)
	}
}

func (in *Inspector) changeView(view *roster.View) {
	before := in.members
	in.epoch, in.members = view.Epoch, view.Members
	in.stopAwaitingExpelled(view)
	in.pruneSubscribers()
	if len(in.watches) == 0 {
		return
	}
	in.announceAbsent(api.EventLeft, before, in.members)
	in.announceAbsent(api.EventJoined, in.members, before)
	in.subscribe()
	for _, w := range in.watches {
		in.gather(w)
	}
}

func (in *Inspector) announceAbsent(event api.EventType, members, from []roster.Member) {
	for _, m := range members {
		if _, present := (&roster.View{Members: from}).Member(m.ID); !present {
			in.announce(api.Event{Type: event, Name: m.Name, Epoch: in.epoch})
		}
	}
}
