package election

import (
	"cmp"

	"github.com/peer/peer/internal/ids"
)

// Candidate is a member's bid to lead one election.
type Candidate struct {
	// Rank decides who leads: the highest does.
	Rank ids.Rank
	// Node breaks ties while nobody leads: the highest wins.
	Node ids.Node
	// NoPreempt means that this candidate neither deposes a sitting leader nor is deposed.
	NoPreempt bool
}

// contender is a candidate as the others weigh it.
type contender struct {
	Candidate
	member  ids.Member
	leading bool
}

// beats reports whether c should lead rather than other. Of two members,
// exactly one beats the other; with a sitting leader, three may form a cycle.
func (c contender) beats(other contender) bool {
	switch {
	case c.leading && !other.leading:
		return !other.deposes(c)
	case other.leading && !c.leading:
		return c.deposes(other)
	default:
		return c.outranks(other)
	}
}

// outranks reports whether c would beat other if neither were leading.
func (c contender) outranks(other contender) bool {
	return cmp.Or(cmp.Compare(c.Rank, other.Rank), cmp.Compare(c.Node, other.Node), cmp.Compare(c.member, other.member)) > 0
}

func (c contender) deposes(leader contender) bool {
	return c.Rank > leader.Rank && !c.NoPreempt && !leader.NoPreempt
}
