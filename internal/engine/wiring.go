package engine

import (
	"slices"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/inspect"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

// Datagrams are the roster's and the Locks lane is the table's. On the Bulk
// lane a first byte says whose a message is.
const (
	forRoster byte = iota
	forInspector
	forKeys
)

type submission struct {
	command roster.Command
	done    func(clock.Instant, error)
}

type decision struct {
	id  roster.Proposal
	err error
}

// settle carries news and requests between the layers until none is left. The
// table learns of a view before it learns what became of a command in it.
func (e *Engine) settle() {
	for {
		switch {
		case e.changed:
			e.changed = false
			e.followView()
			e.table.Sync(e.now)
		case len(e.decisions) > 0:
			d := e.decisions[0]
			e.decisions = e.decisions[1:]
			if done := e.submitted[d.id]; done != nil {
				delete(e.submitted, d.id)
				done(e.now, d.err)
			}
		case len(e.toSubmit) > 0:
			s := e.toSubmit[0]
			e.toSubmit[0] = submission{}
			e.toSubmit = e.toSubmit[1:]
			if id := e.roster.Submit(e.now, s.command); s.done != nil {
				e.submitted[id] = s.done
			}
		default:
			return
		}
	}
}

func (e *Engine) submit(c roster.Command, done func(clock.Instant, error)) {
	e.toSubmit = append(e.toSubmit, submission{c, done})
}

func (e *Engine) save(batch []roster.Record, then func(clock.Instant)) {
	e.saving = append(e.saving, then)
	e.host.Save(batch)
}

// followView tells the links who the members and the relays are.
func (e *Engine) followView() {
	if relays := e.roster.Relays(); !slices.Equal(relays, e.relays) {
		e.relays = slices.Clone(relays)
		e.wire.SetRelays(e.relays)
	}
	view := e.roster.View()
	if view == nil || view.Epoch == e.epoch {
		return
	}
	var sessions []ids.Session
	for _, m := range view.Members {
		if m.Session != e.config.Session {
			sessions = append(sessions, m.Session)
		}
	}
	slices.Sort(sessions)
	for _, s := range e.sessions {
		if _, stays := slices.BinarySearch(sessions, s); !stays {
			e.wire.Discard(s, wire.Locks)
		}
	}
	e.epoch, e.sessions = view.Epoch, sessions
	e.wire.Keep(sessions)
}

func (e *Engine) sendBulk(to ids.Session, owner byte, msg []byte) {
	e.scratch = append(append(e.scratch[:0], owner), msg...)
	// Past the queue's bound the message is lost, and its owner times out and asks again.
	_ = e.wire.Send(to, wire.Bulk, e.scratch)
	if cap(e.scratch) > wire.MaxPacket*8 {
		e.scratch = nil
	}
}

type wireHost struct{ *Engine }

func (h wireHost) LinkUp(now clock.Instant, s ids.Session) {
	if link, ok := h.wire.Link(s); ok && !link.Relayed {
		h.host.Linked(s, link.Addr)
	}
	h.roster.Meet(now, s)
	h.settle()
}

func (h wireHost) LinkGone(now clock.Instant, s ids.Session) {
	h.roster.Part(now, s)
	h.settle()
}

func (h wireHost) Datagram(now clock.Instant, from ids.Session, msg []byte) {
	h.roster.Receive(now, from, msg)
	h.settle()
}

func (h wireHost) Message(now clock.Instant, from ids.Session, lane wire.Lane, msg []byte) {
	switch {
	case lane == wire.Locks:
		h.table.Receive(now, from, msg)
	case len(msg) == 0:
	case msg[0] == forRoster:
		h.Datagram(now, from, msg[1:])
	case msg[0] == forInspector:
		h.inspector.Receive(now, from, msg[1:])
	case msg[0] == forKeys:
		if m, err := decodeKeyMessage(msg[1:]); err == nil {
			h.takeKeyMessage(from, m)
		}
	}
}

type rosterHost struct{ *Engine }

func (h rosterHost) SendDatagram(to ids.Session, msg []byte) { h.wire.SendDatagram(to, msg) }
func (h rosterHost) SendBulk(to ids.Session, msg []byte)     { h.sendBulk(to, forRoster, msg) }
func (h rosterHost) Save(batch []roster.Record) {
	h.save(batch, func(now clock.Instant) { h.roster.Saved(now) })
}
func (h rosterHost) Changed() { h.changed = true }
func (h rosterHost) Decided(id roster.Proposal, err error) {
	h.decisions = append(h.decisions, decision{id, err})
}

type tableHost struct{ *Engine }

func (h tableHost) Send(to ids.Session, msg []byte) error { return h.wire.Send(to, wire.Locks, msg) }
func (h tableHost) Renewed(until clock.Instant)           { h.host.Renewed(until) }
func (h tableHost) Submit(c roster.Command, done func(clock.Instant, error)) {
	h.submit(c, done)
}

func (h tableHost) OtherSlots(name string, n int, done func(clock.Instant, int)) {
	h.inspector.Survey(h.now, glob.Quote(name), func(now clock.Instant, found *inspect.Findings) {
		for _, e := range found.Entries() {
			if e.Holding() && e.Mode.Slots() != 0 && e.Mode.Slots() != n {
				done(now, e.Mode.Slots())
				return
			}
		}
		done(now, 0)
	})
}

type inspectorHost struct{ *Engine }

func (h inspectorHost) Send(to ids.Session, msg []byte) { h.sendBulk(to, forInspector, msg) }
func (h inspectorHost) Backlog(to ids.Session) int      { return h.wire.Backlog(to, wire.Bulk) }
