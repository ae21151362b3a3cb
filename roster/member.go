package roster

import (
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// maxLeaveTime bounds a leave that the cluster does not answer.
const maxLeaveTime = 500 * time.Millisecond

// membership is this node's side of joining, renewing and leaving.
type membership struct {
	self ids.Member
	// latest is the last member that this session has been. It never is an earlier one again.
	latest  ids.Member
	lease   Lease
	entered ids.Epoch
	// unwilling is set while this node is giving up its vote.
	unwilling bool

	leader     ids.Session
	leaderTerm uint64

	askAt, askingSince clock.Instant
	tries              int
	roundTrip          time.Duration
	relayTurn          int

	leaving, left, handedOver bool
	leaveBy                   clock.Instant
}

// Self is this node's member, or zero while it is not in the view.
func (r *Roster) Self() ids.Member { return r.me.self }

// Lease is Self's lease, or zero if it has had none yet.
func (r *Roster) Lease() Lease { return r.me.lease }

// Entered says that the lock layer has entered the epoch. A member that keeps
// an epoch waiting for a whole lease is refused renewal.
func (r *Roster) Entered(epoch ids.Epoch) { r.me.entered = epoch }

func (r *Roster) serving() bool { return r.now < r.me.lease.Until }

func (r *Roster) findSelf() {
	var self ids.Member
	if r.state != nil && !r.Halted() {
		m, _ := r.state.memberOn(r.cfg.Node)
		if m.Session == r.cfg.Session && (m.ID == r.me.self || m.ID > r.me.latest) {
			self = m.ID
		}
	}
	me := &r.me
	if self == me.self {
		return
	}
	if me.self != 0 && !me.leaving {
		r.cfg.Log.Warn("this machine is out of the view and has lost its lease; it joins again when it can")
	}
	me.self, me.latest, me.lease = self, max(me.latest, self), Lease{}
	r.changed = true
	r.failCommands()
	r.askNow()
}

func (r *Roster) askNow() { r.me.askAt, r.me.askingSince, r.me.tries = r.now, r.now, 0 }

// followLeader notes who leads, and turns to a new leader at once.
func (r *Roster) followLeader(term uint64, s ids.Session) {
	me := &r.me
	if term < me.leaderTerm || s == me.leader && term == me.leaderTerm {
		return
	}
	me.leader, me.leaderTerm = s, term
	r.askNow()
	r.resendCommands()
}

// ask sends the request that this node's position calls for, and repeats it until it is answered.
func (r *Roster) ask() {
	me, own := &r.me, pace(r.cfg.Lease)
	if r.cluster() == 0 || r.Halted() || me.left || me.leaving && me.self == 0 {
		me.askAt = clock.Never
		return
	}
	if me.tries == 0 {
		me.askingSince = r.now
	}
	waited := r.now.Sub(me.askingSince)
	wait := max(own.backoff(waited), min(2*me.roundTrip, own.beat()/2))
	var request message
	switch {
	case me.self == 0:
		wait = own.backoff(8 * waited)
		request = &join{
			Member:  Member{Node: r.cfg.Node, Session: r.cfg.Session, Name: r.cfg.Name, Rank: r.cfg.Rank, Lease: r.cfg.Lease},
			Version: r.version(),
		}
	case me.leaving && r.outbox.empty():
		request = &leave{Member: me.self}
	default:
		// A large view asks less often, or a dead leader's successor would drown.
		wait = min(wait*time.Duration(1+len(r.state.Members)/100), own.beat())
		if me.tries == 0 {
			wait += 2 * r.pace.gather()
		}
		m := &renew{
			Member: me.self, Sent: r.now, Answered: me.lease.Sent, Entered: me.entered,
			Version: r.version(), Willing: !me.unwilling && !me.leaving,
		}
		if r.raft != nil {
			m.Seat = r.raft.Seat
		}
		request = m
	}
	if r.peers.thronged && !r.serving() && !me.leaving && r.raft == nil {
		// The leader may be busy with all the others. A member has only a lease's time.
		limit := own.beat()
		if me.self == 0 {
			limit = maxJoinBackoff
		}
		wait = max(wait, min(r.jitter(max(waited/2, 5*own.retry())), limit))
	}
	r.sendLeader(request, me.tries)
	me.tries++
	me.askAt = r.now.Add(wait)
}

// sendLeader also goes through a relay once the direct way has failed twice.
func (r *Roster) sendLeader(m message, tries int) time.Duration {
	me := &r.me
	extra := r.send(me.leader, m)
	if me.leader == r.cfg.Session || me.leader != 0 && tries < 2 {
		return extra
	}
	me.relayTurn++
	if relay := r.pickRelay(me.relayTurn); relay != 0 {
		extra = max(extra, r.sendVia(relay, 0, m))
	}
	return extra
}

func (m *answer) handle(r *Roster, from route) {
	me := &r.me
	r.followLeader(m.Term, from.session)
	if m.Member != me.self || me.self == 0 || me.leaving || m.Sent <= me.lease.Sent || m.Sent > r.now {
		return
	}
	me.lease = Lease{Sent: m.Sent, Until: m.Sent.Add(clock.LessDrift(r.cfg.Lease))}
	r.changed = true
	r.uptime.told, r.uptime.toldAt = m.Clock, r.now
	me.roundTrip += (max(r.now.Sub(m.Sent)-m.Held, 0) - me.roundTrip) / 4
	// A slow answer does not push the next renewal back.
	own := pace(r.cfg.Lease)
	me.askAt = max(min(r.now.Add(m.Wait), m.Sent.Add(own.beat()+2*own.gather())), r.now.Add(own.retry()))
	me.tries = 0
}

// Leave takes this node out of the view for good, after the commands already
// submitted. The caller has stopped granting, and its unreserved holds have ended.
func (r *Roster) Leave(now clock.Instant) {
	r.now = now
	me := &r.me
	if me.leaving {
		return
	}
	me.leaving, me.leaveBy = true, now.Add(min(r.cfg.Lease, maxLeaveTime))
	if r.lead == nil && (me.self == 0 || me.lease.Sent != 0 && !r.serving()) {
		me.leaveBy = now
	}
	me.lease.Until = min(me.lease.Until, now)
	r.changed = true
	r.askNow()
	r.ask()
	r.settle()
}

// Left reports that the process may exit, after Leave.
func (r *Roster) Left() bool { return r.me.left }

func (r *Roster) checkLeft() {
	me := &r.me
	if !me.leaving || me.left {
		return
	}
	inView := func(s seat) bool { _, ok := r.state.memberOn(s.Node); return ok }
	switch {
	case me.self != 0:
		if !r.state.seats.quorum(inView) {
			r.finishLeaving() // too many voters have left already for anyone to answer
		}
	case r.lead != nil:
		handing := r.lead.handOverBy != clock.Never
		if me.handedOver = r.lead.established && r.handOver(); !me.handedOver {
			r.finishLeaving()
		} else if !handing {
			r.next = r.now
		}
	case !me.handedOver || r.raft == nil || r.raft.leader != 0:
		r.finishLeaving()
	}
}

func (r *Roster) finishLeaving() {
	r.me.left, r.me.leaveBy = true, clock.Never
	r.changed = true
	r.failCommands()
}
