package inspect

import (
	"cmp"
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// Findings is what a survey learned. It shares nothing with the Inspector, so
// the work of reading a large one need not hold up the thread that keeps the lease.
type Findings struct {
	// Unanswered lists the members that were asked and said nothing.
	Unanswered []roster.Member

	// parts has each member's answer, and the reservations that no answer covers.
	parts    [][]locks.Entry
	left     map[ids.Hold]*api.Seconds
	members  []roster.Member
	policies []api.Policy
}

func (f *Findings) size() (entries int) {
	for _, part := range f.parts {
		entries += len(part)
	}
	return entries
}

// Entries is in order of name, with each name's holders before its waiters.
func (f *Findings) Entries() []*locks.Entry {
	entries := make([]*locks.Entry, 0, f.size())
	for _, part := range f.parts {
		for i := range part {
			entries = append(entries, &part[i])
		}
	}
	slices.SortFunc(entries, compareEntries)
	return entries
}

func compareEntries(a, b *locks.Entry) int {
	if order := cmp.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	byRank := 0
	if a.Election && b.Election {
		byRank = cmp.Compare(b.Rank, a.Rank)
	}
	return cmp.Or(
		compareFlags(a.Election, b.Election),
		compareFlags(b.Holding(), a.Holding()),
		cmp.Compare(a.Hold.Fence, b.Hold.Fence),
		byRank,
		cmp.Compare(a.Arrival, b.Arrival),
		cmp.Compare(a.Hold.Node, b.Hold.Node),
	)
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Listing arranges the findings for people.
func (f *Findings) Listing() api.Listing {
	listing := api.Listing{Locks: []api.Lock{}, Elections: []api.Lock{}, Unanswered: []string{}}
	for _, m := range f.Unanswered {
		listing.Unanswered = append(listing.Unanswered, m.Name)
	}
	entries := f.Entries()
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Name == entries[0].Name && entries[n].Election == entries[0].Election {
			n++
		}
		if lock := f.lock(entries[:n]); entries[0].Election {
			listing.Elections = append(listing.Elections, lock)
		} else {
			listing.Locks = append(listing.Locks, lock)
		}
		entries = entries[n:]
	}
	return listing
}

func (f *Findings) lock(entries []*locks.Entry) api.Lock {
	name := entries[0].Name
	lock := api.Lock{Name: name, Algorithm: locks.AlgorithmFor(f.policies, name), Holders: []api.Party{}, Waiters: []api.Party{}}
	entries = withoutOvertaken(entries)
	for _, e := range entries {
		if p := party(e, f.members, f.left[e.Hold]); e.Holding() {
			lock.Holders = append(lock.Holders, p)
		} else {
			lock.Waiters = append(lock.Waiters, p)
		}
	}
	lock.Mode, lock.Slots = modeName(entries[0].Mode), entries[0].Mode.Slots()
	return lock
}

// withoutOvertaken drops holders that a later grant shows to have finished:
// members answer at different moments, and a name can change hands between them.
func withoutOvertaken(entries []*locks.Entry) []*locks.Entry {
	holders := 0
	for holders < len(entries) && entries[holders].Holding() {
		holders++
	}
	if holders < 2 {
		return entries
	}
	latest := entries[holders-1].Mode
	slotHolders := map[int]ids.Hold{}
	for _, e := range entries[:holders] {
		slotHolders[e.Slot] = e.Hold
	}
	latestHold := entries[holders-1].Hold
	return slices.DeleteFunc(entries, func(e *locks.Entry) bool {
		if !e.Holding() || e.Hold == latestHold {
			return false
		}
		return e.Mode.Conflicts(latest) || e.Mode.Slots() > 0 && slotHolders[e.Slot] != e.Hold
	})
}

func modeName(m ids.Mode) string {
	switch m {
	case ids.Exclusive:
		return "exclusive"
	case ids.Shared:
		return "shared"
	}
	return "slots"
}

func party(e *locks.Entry, members []roster.Member, left *api.Seconds) api.Party {
	p := api.Party{
		Machine: e.Machine, Node: e.Hold.Node.String(), User: e.Owner.User, PID: e.Owner.PID, Program: e.Owner.Program,
		Mode: modeName(e.Mode), Fence: api.Fence(e.Hold.Fence), Age: api.InSeconds(e.Age),
		Note: e.Note, Value: e.Value, Booking: e.Booking, Left: left,
		Up: slices.ContainsFunc(members, func(m roster.Member) bool { return m.Node == e.Hold.Node }),
	}
	if e.Holding() && e.Mode.Slots() > 0 {
		p.Slot = new(e.Slot)
	}
	if e.Holding() && e.Booking {
		p.PID, p.Program = 0, ""
	}
	if e.Election {
		p.Rank = new(e.Rank)
	}
	return p
}

// timeLeft is nil unless the hold is reserved until a set time.
func (in *Inspector) timeLeft(hold ids.Hold) *api.Seconds {
	view := in.roster.View()
	if view == nil {
		return nil
	}
	r := view.Reservations[hold]
	if r == nil || r.Until == 0 {
		return nil
	}
	left := r.Until - in.roster.Uptime(in.now)
	if r.Booking {
		left = locks.LessMargin(left)
	}
	return new(api.InSeconds(max(0, left)))
}
