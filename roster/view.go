package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// View is the agreed state of a cluster. It is read-only.
type View struct {
	Cluster ids.Cluster
	Epoch   ids.Epoch
	// Version rises with each change.
	Version uint64
	// Members is ordered by ID. A change replaces the slice, so it may be kept.
	Members []Member
	Voters  []Voter
	// Policies is ordered by pattern. A change replaces the slice, so it may be kept.
	Policies []api.Policy
	// Reservations changes in place, but a change replaces the *Reservation, so that may be kept.
	Reservations map[ids.Hold]*Reservation
	// Periods has the last period run of each once job.
	Periods map[string]api.Period
}

// Member is one incarnation of a node.
type Member struct {
	ID      ids.Member
	Node    ids.Node
	Session ids.Session
	Name    string
	Rank    ids.Rank
	Lease   time.Duration
}

// Voter is a node that keeps the Raft log, whether or not it is in the view.
type Voter struct {
	Node ids.Node
	Name string
	Rank ids.Rank
}

// Held is one key of a reservation. The roster does not interpret it.
type Held struct {
	Key  string
	Mode ids.Mode
}

// Reservation is a hold that outlives its member's lease.
type Reservation struct {
	ID ids.Hold
	// Member made or last reclaimed it. It may have left the view.
	Member  ids.Member
	Machine string
	Keys    []Held
	// TTL is how long it outlasts its member's last answered renewal. A booking has none.
	TTL     time.Duration
	Booking bool
	// Since and Until are on the cluster clock. An Until of zero means no end is set.
	Since, Until time.Duration
	Owner        api.Caller
	Note, Value  string
	Rank         ids.Rank
	NoPreempt    bool
	// BrokenBy is set by Break.
	BrokenBy string
}

// Coordinator is the member of top rank; a tie goes to the higher node id.
// It is the zero Member if the view is empty.
func (v *View) Coordinator() Member {
	if len(v.Members) == 0 {
		return Member{}
	}
	return slices.MaxFunc(v.Members, compareRank)
}

func compareRank(a, b Member) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Node, b.Node))
}

// Member finds a member by id.
func (v *View) Member(id ids.Member) (Member, bool) {
	i, ok := slices.BinarySearchFunc(v.Members, id, func(m Member, id ids.Member) int { return cmp.Compare(m.ID, id) })
	if !ok {
		return Member{}, false
	}
	return v.Members[i], true
}

// IsVoter reports whether the node is a voter.
func (v *View) IsVoter(node ids.Node) bool {
	return slices.ContainsFunc(v.Voters, func(voter Voter) bool { return voter.Node == node })
}
