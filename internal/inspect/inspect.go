// Package inspect shows who holds and awaits what, across the cluster: as a
// listing, gathered from every member, and as a stream of events. Nothing in it
// decides a lock, and it has a channel of its own, so it never delays one.
package inspect

import (
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// Host is what an Inspector acts through.
type Host interface {
	// Send delivers msg reliably and in order.
	Send(to ids.Session, msg []byte)
	// Backlog is how many bytes sent to a peer it has yet to acknowledge.
	Backlog(to ids.Session) int
	Status(now clock.Instant) api.Status
}

// Inspector is a plain state machine, and is not safe for concurrent use.
type Inspector struct {
	session ids.Session
	roster  *roster.Roster
	table   *locks.Table
	host    Host

	now     clock.Instant
	epoch   ids.Epoch
	members []roster.Member
	leased  bool

	lastSurvey   surveyID
	queued       []*survey
	surveys      []*survey // under way
	questions    []question
	scans, shows budget

	watches     []*watch
	subscribers []*subscriber
	pending     []pendingEvent
	flushAt     clock.Instant
}

// New returns an Inspector for the peer with the given session.
func New(session ids.Session, r *roster.Roster, table *locks.Table, host Host) *Inspector {
	return &Inspector{session: session, roster: r, table: table, host: host, flushAt: clock.Never}
}

// Tick notices changes of view and lease, and runs the timers that are due.
// Call it after every batch of work: callbacks run only from here.
func (in *Inspector) Tick(now clock.Instant) {
	in.now = now
	if view := in.roster.View(); view != nil && view.Epoch != in.epoch {
		in.changeView(view)
	}
	if leased := in.table.Leased(now); leased != in.leased {
		in.leased = leased
		in.reportLease()
	}
	if len(in.pending) > 0 && in.flushAt == clock.Never {
		in.flushAt = now.Add(holdBack)
	}
	in.scanInTurn(now)
	in.finishSurveys()
	if now >= in.flushAt {
		in.flush()
	}
}

// Next is when Tick is next needed.
func (in *Inspector) Next() clock.Instant {
	next := in.flushAt
	for _, s := range in.surveys {
		next = min(next, max(s.due(), in.shows.next()))
	}
	if len(in.questions) > 0 {
		next = min(next, in.scans.next())
	}
	if len(in.queued) > 0 {
		next = min(next, max(in.scans.next(), in.shows.next()))
	}
	return next
}

// Receive handles a message from another peer's Inspector.
func (in *Inspector) Receive(now clock.Instant, from ids.Session, msg []byte) {
	in.now = now
	r := codec.NewReader(msg)
	m := readMessage(&r)
	if r.Done() != nil {
		return
	}
	switch m.kind {
	case query:
		in.questions = append(in.questions, question{from, m.survey, m.text, now.Add(surveyTimeout)})
		in.scanInTurn(now)
	case answer:
		in.takeAnswer(from, m)
	case subscribe, unsubscribe:
		in.setSubscriber(from, m)
	case granted, released:
		for _, e := range m.entries {
			in.queueHold(from, m.stamp, e, m.kind == granted)
		}
	case missed:
		in.reportMissed(m.count)
	case evict:
		in.table.Evict(now, m.stamp, m.text)
	}
}

// Evict asks the member that has a hold to break it.
func (in *Inspector) Evict(now clock.Instant, hold ids.Hold, by string) {
	for _, m := range in.members {
		switch {
		case m.Node != hold.Node:
		case m.Session == in.session:
			in.table.Evict(now, hold.Fence, by)
		default:
			in.send(m.Session, message{kind: evict, stamp: hold.Fence, text: by})
		}
	}
}

func (in *Inspector) send(to ids.Session, m message) { in.host.Send(to, m.append(nil)) }

func (in *Inspector) sendToAll(m message) {
	msg := m.append(nil)
	for _, member := range in.members {
		if member.Session != in.session {
			in.host.Send(member.Session, msg)
		}
	}
}
