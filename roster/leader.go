package roster

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// leader is what Raft's leader knows for one term. None of it is stored.
type leader struct {
	term uint64
	// established is set once an entry of this term is applied. Until then the
	// state may lack entries that are committed.
	established bool
	// inherited is the latest that any earlier leader's lease can have begun.
	inherited clock.Instant

	clockZero clock.Instant
	lastStamp time.Duration
	stampAt   clock.Instant

	heard   map[seatID]clock.Instant
	shipped map[seatID]shipment
	// While a quorum's reply is awaited, heartbeats are repeated at repeatAt.
	repeatAt, waitingSince clock.Instant
	repeats                int
	handOverBy             clock.Instant

	leases
	admissions
	feeds
	reseating
}

func (r *Roster) startLeading(inherited clock.Instant) {
	const never = clock.Never
	r.lead = &leader{
		term: r.raft.Term, inherited: inherited,
		stampAt: never, repeatAt: never, handOverBy: never,
		heard: map[seatID]clock.Instant{}, shipped: map[seatID]shipment{},
		leases:     leases{tenants: map[ids.Member]*tenant{}, beatAt: r.now.Add(r.pace.beat()), readAt: never},
		admissions: admissions{reviewAt: never},
		feeds:      feeds{feedOf: map[ids.Session]*feed{}, feedAt: never},
		reseating:  reseating{absentSince: map[seatID]clock.Instant{}, seatsAt: never},
	}
	r.trackMembers(inherited)
	r.vouch()
	r.awaitQuorum()
	r.followLeader(r.lead.term, r.cfg.Session)
	r.cfg.Log.Debug("leading the roster", "term", r.lead.term)
}

func (r *Roster) establish() {
	l := r.lead
	l.established = true
	l.clockZero = r.now.Add(-r.state.clock - r.uptime.ran)
	r.trackMembers(l.inherited)
	l.readAt = r.now
	// After an outage every lease has run out. Those who are there get a moment to renew.
	l.reviewAt = r.now.Add(r.pace.retry())
	for _, p := range r.peers.list {
		if p.Lineage.cluster() == r.cluster() {
			r.feedFor(p.session)
		}
	}
	r.leaderNotice(false)
}

func (r *Roster) leaderNotice(newEpoch bool) {
	l := r.lead
	if !l.established {
		return
	}
	if newEpoch {
		r.trackMembers(r.now)
		l.reviewAt = min(l.reviewAt, r.now.Add(r.pace.retry()))
		if l.more {
			l.reviewAt = r.now
		}
		l.beatAt = min(l.beatAt, r.now.Add(r.pace.beat()))
	}
	if newEpoch || l.reseated != 0 || len(r.state.forgotten) > 0 {
		l.seatsAt = r.now
	}
	l.feedAt = r.now
	r.planStamp()
	r.answerReads()
}

func (r *Roster) stopLeading() {
	l, c := r.lead, r.raft
	r.lead = nil
	if r.me.leader == r.cfg.Session {
		r.me.leader = 0
	}
	if c.leader != 0 {
		return
	}
	c.campaignAt = r.now.Add(r.pace.silence())
	if l.handOverBy == clock.Never {
		for _, s := range r.Relays() {
			r.send(s, &resign{Term: l.term})
		}
	}
}

func (r *Roster) hearFollower(id seatID) {
	l := r.lead
	if l == nil {
		return
	}
	if seat, ok := r.state.seats.find(id); ok {
		l.heard[id] = r.now
		if seat.Role == learner && l.established {
			l.seatsAt = r.now
		}
	}
}

// awaitQuorum has heartbeats repeated until every read and entry has its quorum.
func (r *Roster) awaitQuorum() {
	if l := r.lead; l.repeatAt == clock.Never {
		l.waitingSince, l.repeats = r.now, 0
		l.repeatAt = r.now.Add(r.pace.retry())
	}
}

func (r *Roster) repeatHeartbeat() {
	l, c := r.lead, r.raft
	if len(l.reads) == 0 && c.Commit == c.log.last {
		l.repeatAt = clock.Never
		return
	}
	waited := r.now.Sub(l.waitingSince)
	l.repeatAt = r.now.Add(min(r.pace.backoff(waited), r.pace.patience()/8))
	l.repeats++
	recent := func(s seat) bool { return s.ID == c.Seat || r.now.Sub(l.heard[s.ID]) < r.pace.patience() }
	// Counting repeats spares a leader that was itself paused, and has not asked yet.
	if waited >= r.pace.patience() && l.repeats > 4 && !r.state.seats.quorum(recent) {
		// The first check clears Raft's record of who is active, and the second finds nobody.
		c.stepTimer(pb.MsgCheckQuorum)
		c.stepTimer(pb.MsgCheckQuorum)
		return
	}
	c.stepTimer(pb.MsgBeat)
}

// shipment is the last large message sent to a seat.
type shipment struct {
	after    uint64 // the index that its entries follow
	snapshot bool
	due      clock.Instant
}

// ship reports whether to send a message. Raft repeats a probe at every
// heartbeat, and a large one is already on its way, reliably.
func (l *leader) ship(now clock.Instant, m *pb.Message) bool {
	to, snapshot, size := seatID(m.GetTo()), m.GetType() == pb.MsgSnap, len(m.GetSnapshot().GetData())
	for _, e := range m.GetEntries() {
		size += len(e.GetData())
	}
	if !snapshot && size <= maxDatagram {
		return true
	}
	if last := l.shipped[to]; !snapshot && last.after == m.GetIndex() && now < last.due {
		return false
	}
	l.shipped[to] = shipment{after: m.GetIndex(), snapshot: snapshot, due: now.Add(bulkTime(size))}
	return true
}

// retrySnapshots lets Raft send again those that should have arrived.
func (r *Roster) retrySnapshots() {
	l := r.lead
	for _, seat := range r.state.seats {
		if last := l.shipped[seat.ID]; last.snapshot && last.due <= r.now {
			delete(l.shipped, seat.ID)
			r.raft.node.ReportSnapshot(uint64(seat.ID), raft.SnapshotFailure)
		}
	}
}

// matched is how far a seat's stored log is known to reach.
func (c *consensus) matched(id seatID) (index uint64) {
	c.node.WithProgress(func(other uint64, _ raft.ProgressType, progress tracker.Progress) {
		if seatID(other) == id {
			index = progress.Match
		}
	})
	return index
}

// handOver passes the lead to another voter, and reports whether there is one to take it.
func (r *Roster) handOver() bool {
	l, c := r.lead, r.raft
	if l.handOverBy != clock.Never {
		return true
	}
	var heir seatID
	for _, seat := range r.state.seats {
		m, present := r.state.memberOn(seat.Node)
		fit := seat.ID != c.Seat && (seat.Role == voter || seat.Role == incoming) &&
			present && !l.tenants[m.ID].ending && r.now.Sub(l.heard[seat.ID]) < r.pace.silence()
		if fit && (heir == 0 || c.matched(seat.ID) > c.matched(heir)) {
			heir = seat.ID
		}
	}
	if heir == 0 {
		return false
	}
	c.node.TransferLeader(uint64(heir))
	l.handOverBy = r.now.Add(r.pace.stagger())
	return true
}

// abandonHandOver lets proposals through again.
func (r *Roster) abandonHandOver() {
	r.raft.node.TransferLeader(uint64(r.raft.Seat))
	r.lead.handOverBy, r.lead.seatsAt = clock.Never, r.now
}
