package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/clock"
)

// reseating is the leader's work of keeping 1, 3 or 5 voters. It takes one step
// at a time, each from the applied state, so none can be invalid when applied.
type reseating struct {
	seatsAt clock.Instant
	// reseated is the log index of the step in flight, or zero.
	reseated    uint64
	absentSince map[seatID]clock.Instant
}

// standing orders the claims to a vote, strongest first.
type standing uint8

const (
	leading standing = iota
	present
	away
	learning
	spare
	// gone is a voter that is long absent or has lost its log. It stays until there is a spare.
	gone
)

type contender struct {
	seat     // with no ID if it is a spare
	standing standing
}

func (r *Roster) reviewSeats() {
	l, s := r.lead, r.state
	l.seatsAt = clock.Never
	if !l.established || l.reseated > s.Version {
		return
	}
	l.reseated = 0
	if s.seats.joint() {
		r.leaveJoint()
		return
	}
	wanted := r.chooseVoters()
	isWanted := func(id seatID) bool { return wanted.has(id) }
	for _, old := range s.seats {
		if old.Role == learner && !isWanted(old.ID) {
			next := slices.DeleteFunc(slices.Clone(s.seats), func(other seat) bool { return other.ID == old.ID })
			r.reseat(next, pb.ConfChangeTransitionAuto, confStep(pb.ConfChangeRemoveNode, old.ID))
			return
		}
	}
	if fresh, ok := wanted.find(0); ok {
		fresh.ID = s.lastSeat + 1
		r.reseat(append(slices.Clone(s.seats), fresh), pb.ConfChangeTransitionAuto, confStep(pb.ConfChangeAddLearnerNode, fresh.ID))
		return
	}
	if len(wanted) > 0 {
		r.enterJoint(wanted)
	}
}

// chooseVoters never shrinks the set unless a voter has been forgotten.
func (r *Roster) chooseVoters() seating {
	contenders := r.contenders()
	here := 0
	for _, c := range contenders {
		if c.standing != away && c.standing != gone {
			here++
		}
	}
	size := max(votersAmong(min(len(r.state.seats.with(voter)), len(contenders))), votersAmong(here))
	slices.SortFunc(contenders, func(a, b contender) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), byRank(a.Voter, b.Voter))
	})
	wanted := make(seating, size)
	for i := range wanted {
		wanted[i] = contenders[i].seat
	}
	return wanted
}

func (r *Roster) contenders() []contender {
	l, s := r.lead, r.state
	maps.DeleteFunc(l.absentSince, func(id seatID, _ clock.Instant) bool { return !s.seats.has(id) })
	var all []contender
	for _, m := range s.Members {
		t := l.tenants[m.ID]
		seated := slices.ContainsFunc(s.seats, func(seat seat) bool { return seat.Node == m.Node && t.keeps(seat) })
		if !seated && t.eligible() {
			all = append(all, contender{seat{Node: m.Node, Name: m.Name, Rank: m.Rank, Session: m.Session}, spare})
		}
	}
	spares := all
	for _, seat := range s.seats {
		m, inView := s.memberOn(seat.Node)
		t := l.tenants[m.ID]
		if inView {
			delete(l.absentSince, seat.ID)
		}
		switch {
		case slices.Contains(s.forgotten, seat.ID):
		case seat.Role == learner:
			if inView && t.keeps(seat) && (t.eligible() || !t.answered) {
				all = append(all, contender{seat, learning})
			}
		case seat.ID == r.raft.Seat:
			all = append(all, contender{seat, leading})
		case inView && t.keeps(seat):
			all = append(all, contender{seat, present})
		case inView || r.longAbsent(seat, spares):
			all = append(all, contender{seat, gone})
		default:
			all = append(all, contender{seat, away})
		}
	}
	return all
}

func (t *tenant) eligible() bool { return t.answered && t.willing && !t.ending }

// keeps reports whether the member has the seat's log, or is about to start it.
func (t *tenant) keeps(s seat) bool { return !t.answered || t.seat == s.ID || s.Session == t.Session }

// longAbsent is quick to say yes when another node has the voter's name, as a wiped machine does.
func (r *Roster) longAbsent(s seat, spares []contender) bool {
	l := r.lead
	if l.absentSince[s.ID] == 0 {
		l.absentSince[s.ID] = r.now
	}
	limit := r.pace.longAbsence()
	if slices.ContainsFunc(spares, func(c contender) bool { return c.Name == s.Name }) ||
		slices.ContainsFunc(r.state.seats, func(other seat) bool { return other.Role == learner && other.Name == s.Name }) {
		limit = 2 * time.Duration(r.pace)
	}
	return r.now.Sub(l.absentSince[s.ID]) >= limit
}

// enterJoint swaps voters in one step, once every newcomer has caught up.
func (r *Roster) enterJoint(wanted seating) {
	next := slices.Clone(r.state.seats)
	var steps []*pb.ConfChangeSingle
	for i, seat := range next {
		switch {
		case seat.Role == learner:
			if r.raft.matched(seat.ID) == 0 || r.raft.matched(seat.ID)+catchUpSlack < r.state.Version ||
				r.now.Sub(r.lead.heard[seat.ID]) >= r.pace.silence() {
				return
			}
			next[i].Role = incoming
			steps = append(steps, confStep(pb.ConfChangeAddNode, seat.ID))
		case !wanted.has(seat.ID):
			next[i].Role = outgoing
			steps = append(steps, confStep(pb.ConfChangeRemoveNode, seat.ID))
		}
	}
	alive := func(s seat) bool { return s.ID == r.raft.Seat || r.now.Sub(r.lead.heard[s.ID]) < r.pace.silence() }
	if len(steps) > 0 && next.quorum(alive) {
		r.reseat(next, pb.ConfChangeTransitionJointExplicit, steps...)
	}
}

// catchUpSlack is how many entries a learner may lack when it is promoted.
const catchUpSlack = 16

func (r *Roster) leaveJoint() {
	// A leader that removed itself could be left with the longest log and no right to campaign.
	if mine, _ := r.state.seats.find(r.raft.Seat); mine.Role == outgoing {
		r.handOver()
		return
	}
	var next seating
	for _, seat := range r.state.seats {
		if seat.Role == incoming {
			seat.Role = voter
		}
		if seat.Role != outgoing {
			next = append(next, seat)
		}
	}
	r.reseat(next, pb.ConfChangeTransitionAuto)
}

func confStep(kind pb.ConfChangeType, id seatID) *pb.ConfChangeSingle {
	return &pb.ConfChangeSingle{Type: &kind, NodeId: new(uint64(id))}
}

// reseat proposes a step. It carries the whole new seating, for nodes that do not run Raft.
func (r *Roster) reseat(next seating, how pb.ConfChangeTransition, steps ...*pb.ConfChangeSingle) {
	cc := &pb.ConfChangeV2{Changes: steps, Context: encode(nil, &next)}
	if how != pb.ConfChangeTransitionAuto {
		cc.Transition = &how
	}
	if r.raft.node.ProposeConfChange(cc) == nil {
		r.lead.reseated = r.raft.log.last + 1 // settle has stored every earlier entry
		r.awaitQuorum()
	}
}
