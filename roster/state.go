package roster

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
)

// state is what the log adds up to. Every node computes the same, voter or
// not. Its Version is the index of the last entry applied.
type state struct {
	View
	term uint64 // of the last entry applied
	// clock is the cluster clock at the last stamped entry.
	clock time.Duration
	// closedUntil keeps members out while a recovery waits for the old cluster's holders.
	closedUntil time.Duration
	lastMember  ids.Member
	receipts    map[ids.Member]receipt

	seats    seating
	lastSeat seatID
	// forgotten lists the seats that an operator has asked to remove.
	forgotten []seatID

	// The rest is derived, and not stored.
	expiries     expiries
	reservedSize int
	touched      map[ids.Hold]struct{} // nil means all
}

// receipt is the outcome of a member's latest batch of commands.
type receipt struct {
	Batch    uint64
	Failures []failure
}

type failure struct {
	Position uint32
	api.Error
}

// change is the content of a normal log entry. With only a stamp, it moves the clock.
type change struct {
	Stamp   time.Duration
	Gone    []departure
	Joined  []Member
	Batches []batch
}

type departure struct {
	Member ids.Member
	// Age is the time from the member's last answered renewal to the stamp.
	Age time.Duration
}

// batch is a run of one member's encoded commands. Its batches are numbered from 1.
type batch struct {
	Member   ids.Member
	Number   uint64
	Commands [][]byte
}

func newState(cluster ids.Cluster) *state {
	return &state{
		Cluster:      cluster,
		Reservations: map[ids.Hold]*Reservation{},
		Periods:      map[string]api.Period{},
		receipts:     map[ids.Member]receipt{},
	}
}

// apply takes the entry after Version, and reports whether it carried a stamp.
func (s *state) apply(e *pb.Entry) (stamped bool) {
	s.Version, s.term = e.GetIndex(), e.GetTerm()
	if e.GetType() == pb.EntryConfChangeV2 {
		var cc pb.ConfChangeV2
		var seats seating
		if proto.Unmarshal(e.GetData(), &cc) == nil && decode(cc.GetContext(), &seats) == nil {
			s.setSeats(seats)
		}
		return false
	}
	var c change
	if decode(e.GetData(), &c) != nil {
		return false // a new leader's empty entry
	}
	s.clock = max(s.clock, c.Stamp)
	if len(c.Gone)+len(c.Joined) > 0 {
		s.remove(c.Gone)
		s.admit(c.Joined)
		s.Epoch++
	}
	s.expire()
	for _, b := range c.Batches {
		s.run(b)
	}
	return true
}

func (s *state) remove(gone []departure) {
	renewed := make(map[ids.Member]time.Duration, len(gone))
	for _, d := range gone {
		renewed[d.Member] = s.clock - d.Age
		delete(s.receipts, d.Member)
	}
	s.Members = slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool {
		_, ok := renewed[m.ID]
		return ok
	})
	s.orphan(renewed)
}

func (s *state) admit(joined []Member) {
	for _, m := range joined {
		s.lastMember++
		m.ID = s.lastMember
		s.Members = append(s.Members, m)
	}
	s.listVoters()
}

func (s *state) memberOn(node ids.Node) (Member, bool) {
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Node == node }); i >= 0 {
		return s.Members[i], true
	}
	return Member{}, false
}

func (s *state) setSeats(seats seating) {
	s.seats = seats
	for _, seat := range seats {
		s.lastSeat = max(s.lastSeat, seat.ID)
	}
	s.forgotten = slices.DeleteFunc(s.forgotten, func(id seatID) bool { return !seats.has(id) })
	s.listVoters()
}

// listVoters also brings the seats' names and ranks up to date with their members'.
func (s *state) listVoters() {
	s.Voters = nil
	for i := range s.seats {
		seat := &s.seats[i]
		if m, ok := s.memberOn(seat.Node); ok {
			seat.Name, seat.Rank = m.Name, m.Rank
		}
		if seat.Role != learner && !s.IsVoter(seat.Node) {
			s.Voters = append(s.Voters, seat.Voter)
		}
	}
}

// run applies a batch at most once, and only for a member that is still in the view.
func (s *state) run(b batch) {
	by, ok := s.Member(b.Member)
	if !ok || b.Number != s.receipts[by.ID].Batch+1 {
		return
	}
	done := receipt{Batch: b.Number}
	for i, encoded := range b.Commands {
		var command anyCommand
		var err error
		if decode(encoded, &command) == nil {
			err = command.apply(s, by)
		} else {
			err = api.Errorf(api.ErrInvalid, "the change is malformed or out of range: check its arguments")
		}
		if failed, ok := errors.AsType[*api.Error](err); ok {
			done.Failures = append(done.Failures, failure{Position: uint32(i), Error: *failed})
		}
	}
	s.receipts[by.ID] = done
}

func (NewEpoch) apply(s *state, _ Member) error {
	s.Epoch++
	return nil
}

func (s *state) findPolicy(pattern string) (int, bool) {
	return slices.BinarySearchFunc(s.Policies, pattern, func(p api.Policy, pattern string) int {
		return strings.Compare(p.Pattern, pattern)
	})
}

func (c SetPolicy) apply(s *state, _ Member) error {
	if err := api.CheckName(c.Pattern); err != nil {
		return err
	}
	if err := glob.Check(c.Pattern); err != nil {
		return api.Errorf(api.ErrInvalid, "%v", err)
	}
	i, found := s.findPolicy(c.Pattern)
	switch {
	case found:
		s.Policies = slices.Clone(s.Policies)
		s.Policies[i] = api.Policy(c)
	case len(s.Policies) >= MaxPolicies:
		return api.Errorf(api.ErrLimit, "the cluster has its limit of %d policies: unset some, or use wider patterns", MaxPolicies)
	default:
		s.Policies = slices.Insert(slices.Clone(s.Policies), i, api.Policy(c))
	}
	s.Epoch++
	return nil
}

func (c UnsetPolicy) apply(s *state, _ Member) error {
	i, found := s.findPolicy(c.Pattern)
	if !found {
		return api.Errorf(api.ErrInvalid, "no policy has the pattern %q: `peer policy list` shows them", c.Pattern)
	}
	s.Policies = slices.Delete(slices.Clone(s.Policies), i, i+1)
	s.Epoch++
	return nil
}

func (c Mark) apply(s *state, _ Member) error {
	last, found := s.Periods[c.Name]
	if found && c.Period <= last {
		return api.Errorf(api.ErrAlreadyRan, "%q has already run in this period", c.Name)
	}
	if !found && len(s.Periods) >= MaxPeriods {
		// Dropping many at once spreads the cost of the sort.
		for _, old := range s.marks()[:MaxPeriods/16] {
			delete(s.Periods, old.Name)
		}
	}
	s.Periods[c.Name] = c.Period
	return nil
}

// marks lists the once marks, oldest first.
func (s *state) marks() []Mark {
	marks := make([]Mark, 0, len(s.Periods))
	for name, period := range s.Periods {
		marks = append(marks, Mark{Name: name, Period: period})
	}
	slices.SortFunc(marks, func(a, b Mark) int {
		return cmp.Or(cmp.Compare(a.Period, b.Period), strings.Compare(a.Name, b.Name))
	})
	return marks
}

// apply only marks the seat. The leader then finds a set of voters without it.
func (c Forget) apply(s *state, by Member) error {
	m, present := s.memberOn(c.Node)
	switch {
	case c.Node != by.Node && present:
		return api.Errorf(api.ErrRefused, "%q is running: use `peer leave` there, or stop it first", m.Name)
	case c.Node != by.Node && !s.IsVoter(c.Node):
		return api.Errorf(api.ErrInvalid, "node %v is not a voter: `peer status` lists the absent ones", c.Node)
	case s.IsVoter(c.Node) && len(s.Voters) == 1 && len(s.Members) == 1:
		return api.Errorf(api.ErrRefused, "this is the cluster's last machine: stop it, and delete its data directory to end the cluster")
	}
	for _, seat := range s.seats {
		if seat.Node == c.Node && !slices.Contains(s.forgotten, seat.ID) {
			s.forgotten = append(s.forgotten, seat.ID)
		}
	}
	return nil
}

func sortedHolds[V any](m map[ids.Hold]V) []ids.Hold {
	return slices.SortedFunc(maps.Keys(m), compareHolds)
}

func compareHolds(a, b ids.Hold) int {
	if a.Fence != b.Fence {
		return cmp.Compare(a.Fence, b.Fence)
	}
	return cmp.Compare(a.Node, b.Node)
}
