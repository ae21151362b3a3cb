package inspect

import (
	"slices"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// maxBacklog is how far a subscriber may fall behind before events are dropped, and counted.
const maxBacklog = 1 << 20

// subscriber is another peer that has a watch.
type subscriber struct {
	session ids.Session
	epoch   ids.Epoch
	missed  uint64
}

func (in *Inspector) setSubscriber(from ids.Session, m message) {
	in.subscribers = slices.DeleteFunc(in.subscribers, func(s *subscriber) bool { return s.session == from })
	if m.kind == subscribe {
		in.subscribers = append(in.subscribers, &subscriber{session: from, epoch: m.stamp.Epoch()})
	}
	in.observe()
}

// pruneSubscribers spares those that spoke from a later epoch: they may have joined in it.
func (in *Inspector) pruneSubscribers() {
	in.subscribers = slices.DeleteFunc(in.subscribers, func(s *subscriber) bool {
		return s.epoch < in.epoch && !slices.ContainsFunc(in.members, func(m roster.Member) bool { return m.Session == s.session })
	})
	in.observe()
}

// observe has the table report only what somebody reads.
func (in *Inspector) observe() {
	var o locks.Observer
	if len(in.watches)+len(in.subscribers) > 0 {
		o.Hold = in.publish
	}
	if slices.ContainsFunc(in.watches, func(w *watch) bool { return w.filter.Messages }) {
		o.Message = in.queueMessage
	}
	in.table.Observe(o)
}

func (in *Inspector) publish(at ids.Stamp, e locks.Entry, isGrant bool) {
	in.queueHold(in.session, at, e, isGrant)
	m := message{kind: released, stamp: at, entries: []locks.Entry{e}}
	if isGrant {
		m.kind = granted
	}
	for _, s := range in.subscribers {
		if s.missed > 0 || in.host.Backlog(s.session) > maxBacklog {
			s.missed++
			in.flushAt = min(in.flushAt, in.now.Add(holdBack))
		} else {
			in.send(s.session, m)
		}
	}
}

// catchUpSubscribers tells those whose link has drained what they missed, and
// reports whether any is still behind.
func (in *Inspector) catchUpSubscribers() (behind bool) {
	for _, s := range in.subscribers {
		switch {
		case s.missed == 0:
		case in.host.Backlog(s.session) > maxBacklog/2:
			behind = true
		default:
			in.send(s.session, message{kind: missed, count: s.missed})
			s.missed = 0
		}
	}
	return behind
}
