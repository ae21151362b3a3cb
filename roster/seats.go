package roster

import (
	"cmp"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/ids"
)

// seatID is a Raft id. It is never reused.
type seatID uint64

type role uint8

// The last two roles exist only in Raft's joint configuration.
const (
	learner role = iota
	voter
	incoming
	outgoing
)

// seat is a node's place in Raft.
type seat struct {
	ID   seatID
	Role role
	Voter
	// Session is the only one that may start this seat with no stored log.
	Session ids.Session
}

// seating is Raft's configuration, with the nodes behind its ids.
type seating []seat

func (s seating) find(id seatID) (seat, bool) {
	if i := slices.IndexFunc(s, func(seat seat) bool { return seat.ID == id }); i >= 0 {
		return s[i], true
	}
	return seat{}, false
}

func (s seating) has(id seatID) bool {
	_, ok := s.find(id)
	return ok
}

func (s seating) with(roles ...role) []uint64 {
	var found []uint64
	for _, seat := range s {
		if slices.Contains(roles, seat.Role) {
			found = append(found, uint64(seat.ID))
		}
	}
	return found
}

func (s seating) joint() bool {
	return slices.ContainsFunc(s, func(seat seat) bool { return seat.Role >= incoming })
}

func (s seating) confState() *pb.ConfState {
	cs := &pb.ConfState{Voters: s.with(voter, incoming), Learners: s.with(learner), AutoLeave: new(false)}
	if s.joint() {
		cs.VotersOutgoing = s.with(voter, outgoing)
	}
	return cs
}

// quorum reports whether the seats that pass the test can decide.
func (s seating) quorum(test func(seat) bool) bool {
	majority := func(side role) bool {
		lead := 0
		for _, seat := range s {
			switch {
			case seat.Role != voter && seat.Role != side:
			case test(seat):
				lead++
			default:
				lead--
			}
		}
		return lead > 0
	}
	return majority(incoming) && majority(outgoing)
}

// byRank orders the highest rank first.
func byRank(a, b Voter) int { return cmp.Or(cmp.Compare(b.Rank, a.Rank), cmp.Compare(b.Node, a.Node)) }

// votersAmong is how many of n machines vote: 1, 3 or 5.
func votersAmong(n int) int {
	n = min(n, MaxVoters)
	return max(n-(1-n%2), 0)
}
