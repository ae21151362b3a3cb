package roster

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	maxWaiting = 8 * MaxMembers
	// inStep is how many members renew together on the beat. More would flood the leader's socket.
	inStep = 64
)

// leases is the leader's side of renewing.
type leases struct {
	tenants map[ids.Member]*tenant
	// waiting holds the renewals that arrived since the last read began.
	waiting []renewal
	reads   []read

	lastRead       uint64
	lastReadAt     clock.Instant
	beatAt, readAt clock.Instant
}

// tenant is the leader's record of one member.
type tenant struct {
	Member
	position int // in the view
	// renewed is no earlier than the start of any lease that the member has.
	renewed  clock.Instant
	answered bool
	// ending is set once the member has asked to leave, or its expulsion is proposed.
	ending bool

	// unheard is the first answer that the member has not shown to have got.
	unheard struct{ sent, at clock.Instant }
	// provedAlive is a time after which the member is known to have run.
	provedAlive clock.Instant
	// behind is an epoch that the member has not entered, and since when.
	behind struct {
		epoch ids.Epoch
		since clock.Instant
	}

	seat    seatID
	willing bool
	batch   uint64 // the last proposed
}

type renewal struct {
	member        ids.Member
	sent, arrived clock.Instant
}

// read is one ReadIndex, with the renewals that arrived before it began.
type read struct {
	id       uint64
	index    uint64 // zero until a quorum has confirmed it
	renewals []renewal
}

// trackMembers brings the tenants in line with the view. New ones count as renewed then.
func (r *Roster) trackMembers(renewed clock.Instant) {
	l := r.lead
	maps.DeleteFunc(l.tenants, func(id ids.Member, t *tenant) bool {
		_, stays := r.state.Member(id)
		if f := l.feedOf[t.Session]; !stays && f != nil {
			f.member, f.heard, f.removedAt = false, r.now, r.state.Version
		}
		return !stays
	})
	for i, m := range r.state.Members {
		if l.tenants[m.ID] == nil {
			l.tenants[m.ID] = &tenant{Member: m, renewed: renewed}
		}
		l.tenants[m.ID].position = i
		if f := r.feedFor(m.Session); f != nil {
			f.member = true
		}
	}
}

// tenantAt finds the member, if this node leads and the message came from it.
func (r *Roster) tenantAt(from route, id ids.Member) *tenant {
	if r.lead == nil {
		return nil
	}
	if t := r.lead.tenants[id]; t != nil && t.Session == from.session {
		return t
	}
	return nil
}

func (m *renew) handle(r *Roster, from route) {
	r.hearVersion(from, m.Version)
	l, t := r.lead, r.tenantAt(from, m.Member)
	if t == nil || len(l.waiting) >= maxWaiting {
		return
	}
	r.bind(t.Node, t.Session)
	t.seat, t.willing = m.Seat, m.Willing
	if t.deaf(r.now, m.Answered) || t.lags(r.now, m.Entered, r.state.Epoch) {
		return
	}
	l.waiting = append(l.waiting, renewal{member: t.ID, sent: m.Sent, arrived: r.now})
	gather := r.pace.gather()
	if !t.answered {
		l.readAt = min(l.readAt, l.lastReadAt.Add(gather/16))
	} else if l.beatAt.Sub(r.now) > 2*gather {
		l.readAt = min(l.readAt, l.lastReadAt.Add(gather/2))
	}
}

// deaf reports a member that asks but does not hear. Answering it would keep
// in the view, for ever, a member that has no lease and blocks the others.
func (t *tenant) deaf(now, answered clock.Instant) bool {
	if t.unheard.at != 0 && answered >= t.unheard.sent {
		t.provedAlive, t.unheard.at = t.unheard.at, 0
	}
	return t.unheard.at != 0 && now.Sub(t.unheard.at) >= t.Lease*3/4
}

// lags reports a member that has kept an epoch waiting for a whole lease.
func (t *tenant) lags(now clock.Instant, entered, current ids.Epoch) bool {
	if entered >= t.behind.epoch {
		t.behind.epoch, t.behind.since = current, now
	}
	return entered < t.behind.epoch && now.Sub(t.behind.since) >= t.Lease
}

// beginRead confirms the lead for the waiting renewals. It is also the heartbeat.
func (r *Roster) beginRead() {
	l, c := r.lead, r.raft
	l.readAt = clock.Never
	if l.beatAt <= r.now {
		l.beatAt = max(l.beatAt.Add(r.pace.beat()), r.now.Add(r.pace.beat()/2))
		r.retrySnapshots()
		if l.established {
			l.seatsAt = r.now
		}
	}
	if !l.established {
		return
	}
	l.lastRead++
	l.lastReadAt = r.now
	l.reads = append(l.reads, read{id: l.lastRead, renewals: l.waiting})
	l.waiting = nil
	r.vouch()
	c.node.ReadIndex(binary.AppendUvarint(binary.AppendUvarint(nil, l.term), l.lastRead))
	if len(r.state.Voters) == 1 {
		c.stepTimer(pb.MsgBeat) // a sole voter's read sends nothing, and learners need a heartbeat
	}
	r.awaitQuorum()
}

func (r *Roster) confirmRead(confirmed raft.ReadState) {
	l := r.lead
	term, n := binary.Uvarint(confirmed.RequestCtx)
	id, _ := binary.Uvarint(confirmed.RequestCtx[n:])
	if l == nil || term != l.term {
		return
	}
	for i := range l.reads {
		if l.reads[i].id <= id && l.reads[i].index == 0 {
			l.reads[i].index = confirmed.Index
		}
	}
	r.answerReads()
}

func (r *Roster) answerReads() {
	l := r.lead
	for len(l.reads) > 0 && l.reads[0].index != 0 && l.reads[0].index <= r.noticed.version {
		for _, asked := range l.reads[0].renewals {
			r.answer(asked)
		}
		l.reads = slices.Delete(l.reads, 0, 1)
	}
	if len(l.reads) == 0 && r.raft.Commit == r.raft.log.last {
		l.repeatAt = clock.Never
	}
}

func (r *Roster) answer(asked renewal) {
	l := r.lead
	t := l.tenants[asked.member]
	if t == nil || t.ending || r.Halted() || r.state.Epoch >= ids.MaxEpoch {
		return
	}
	t.renewed = max(t.renewed, asked.arrived)
	if t.unheard.at == 0 {
		t.unheard.sent, t.unheard.at = asked.sent, r.now
	}
	if !t.answered {
		t.answered, l.seatsAt = true, r.now
	}
	r.sendMember(t.Session, &answer{
		Term: l.term, Member: t.ID, Sent: asked.sent,
		Held: r.now.Sub(asked.arrived), Wait: r.nextRenewal(t), Clock: l.clock(r.now),
	})
}

// nextRenewal times a member's renewal to arrive just before a beat.
func (r *Roster) nextRenewal(t *tenant) time.Duration {
	every := pace(t.Lease).beat()
	if t.position >= inStep {
		return every - r.jitter(every/16)
	}
	first := min(r.lead.beatAt.Sub(r.now)-r.pace.gather(), every)
	return every - (every-first)%r.pace.beat()
}
