package roster

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// guestLife is how long the leader keeps feeding a silent session that is not in the view.
	guestLife = time.Second
	maxFeeds  = 4 * MaxMembers
)

// feeds is how the leader pushes the state to every member and applicant.
type feeds struct {
	feedList []*feed
	feedOf   map[ids.Session]*feed
	feedAt   clock.Instant
}

// feed has one update in flight at a time.
type feed struct {
	session ids.Session
	member  bool
	heard   clock.Instant
	// removedAt is the version that last took the session out of the view.
	removedAt uint64
	// via is a relay that the session has used, and viaUntil how long replies take it too.
	via      ids.Session
	viaUntil clock.Instant

	// known is set once the session has told its version.
	known       bool
	acked, sent uint64
	tries       int
	retryAt     clock.Instant
}

// feedFor finds or starts a feed. There is none to this node, or past the limit.
func (r *Roster) feedFor(s ids.Session) *feed {
	l := r.lead
	f := l.feedOf[s]
	if f == nil && s != r.cfg.Session && len(l.feedList) < maxFeeds {
		f = &feed{session: s, heard: r.now}
		l.feedOf[s], l.feedList, l.feedAt = f, append(l.feedList, f), r.now
	}
	return f
}

func (m *ack) handle(r *Roster, from route) {
	if f := r.hearVersion(from, m.Version); f != nil && !f.member {
		r.planAdmission()
	}
}

// hearFrom notes a request, and returns the sender's feed if this node leads and keeps one.
func (r *Roster) hearFrom(from route) *feed {
	if r.lead == nil {
		return nil
	}
	f := r.feedFor(from.session)
	if f == nil {
		return nil
	}
	f.heard = r.now
	if from.via != 0 {
		f.via, f.viaUntil = from.via, r.now.Add(time.Duration(r.pace)/2)
	}
	return f
}

// hearVersion is hearFrom for a request that tells how far its sender's state has come.
func (r *Roster) hearVersion(from route, version uint64) *feed {
	f := r.hearFrom(from)
	if f == nil {
		return nil
	}
	if !f.known || version > f.acked && version >= f.sent {
		f.tries, f.retryAt = 0, 0
	}
	f.known, f.acked = true, max(f.acked, version)
	r.push(f)
	return f
}

// sendMember sends from the leader, through the session's relay as well if it has needed one.
func (r *Roster) sendMember(to ids.Session, m message) time.Duration {
	if f := r.lead.feedOf[to]; f != nil && r.now < f.viaUntil {
		r.sendVia(f.via, to, m)
	}
	return r.send(to, m)
}

func (r *Roster) feedAll() {
	l := r.lead
	l.feedAt = clock.Never
	l.feedList = slices.DeleteFunc(l.feedList, func(f *feed) bool {
		stale := !f.member && r.now.Sub(f.heard) > guestLife
		if stale {
			delete(l.feedOf, f.session)
		}
		return stale
	})
	for _, f := range l.feedList {
		r.push(f)
	}
}

func (r *Roster) push(f *feed) {
	l, s := r.lead, r.state
	if !l.established || f.known && f.acked >= s.Version {
		return
	}
	if f.retryAt <= r.now {
		wait := min(r.pace.retry()*time.Duration(max(1<<min(f.tries/2, 8), crowding(len(l.feedList)))), r.pace.beat())
		if f.tries == 0 && f.known && r.hasSeat(f.session) {
			f.sent = s.Version // Raft is bringing it
		} else {
			wait += r.sendMember(f.session, r.updateFor(f))
		}
		f.tries++
		f.retryAt = r.now.Add(wait)
	}
	l.feedAt = min(l.feedAt, f.retryAt)
}

func (r *Roster) hasSeat(s ids.Session) bool {
	return slices.ContainsFunc(r.state.seats, func(seat seat) bool {
		return r.lead.heard[seat.ID] != 0 && r.peers.sessionOf(seat.Node) == s
	})
}

func (r *Roster) updateFor(f *feed) *update {
	m, s := &update{Term: r.lead.term}, r.state
	// A deposed leader's state can be ahead of its log.
	if !f.known || s.Version > r.raft.applied {
		return m
	}
	entries, err := r.raft.log.Entries(f.acked+1, s.Version+1, maxBatchSize)
	if err != nil {
		m.State, f.sent = encode(nil, s), s.Version
		return m
	}
	for _, e := range entries {
		m.Entries = append(m.Entries, logEntry{e})
		f.sent = e.GetIndex()
	}
	return m
}

func (m *update) handle(r *Roster, from route) {
	r.followLeader(m.Term, from.session)
	if r.lead != nil {
		return // it learns of the new leader through Raft first
	}
	before := r.version()
	if len(m.State) > 0 {
		if s, err := decodeState(m.State); err == nil && s.Cluster == r.cluster() && s.Version > before {
			r.setState(s)
		}
	}
	for _, e := range m.Entries {
		r.applyEntry(e.Entry)
	}
	// Otherwise notice acknowledges the new version.
	if reply := (&ack{Version: r.version()}); from.via != 0 {
		r.sendVia(from.via, from.session, reply)
	} else if r.version() == before {
		r.send(from.session, reply)
	}
}
