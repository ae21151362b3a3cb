package inspect

import (
	"cmp"
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
)

// List gathers who holds and awaits the names that match pattern.
func (in *Inspector) List(now clock.Instant, pattern string, done func(api.Listing)) {
	in.Survey(now, pattern, func(_ clock.Instant, found Findings) { done(in.listing(found)) })
}

func compareEntries(a, b locks.Entry) int {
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

func (in *Inspector) listing(found Findings) api.Listing {
	listing := api.Listing{Locks: []api.Lock{}, Elections: []api.Lock{}, Unanswered: []string{}}
	for _, m := range found.Unanswered {
		listing.Unanswered = append(listing.Unanswered, m.Name)
	}
	entries := found.Entries
	slices.SortFunc(entries, compareEntries)
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Name == entries[0].Name && entries[n].Election == entries[0].Election {
			n++
		}
		if lock := in.lock(entries[:n]); entries[0].Election {
			listing.Elections = append(listing.Elections, lock)
		} else {
			listing.Locks = append(listing.Locks, lock)
		}
		entries = entries[n:]
	}
	return listing
}

func (in *Inspector) lock(entries []locks.Entry) api.Lock {
	first := &entries[0]
	lock := api.Lock{Name: first.Name, Holders: []api.Party{}, Waiters: []api.Party{}}
	if view := in.roster.View(); view != nil {
		lock.Algorithm = locks.AlgorithmFor(view.Policies, first.Name)
	}
	entries = withoutOvertaken(entries)
	for i := range entries {
		if e := &entries[i]; e.Holding() {
			lock.Holders = append(lock.Holders, in.party(e))
		} else {
			lock.Waiters = append(lock.Waiters, in.party(e))
		}
	}
	lock.Mode, lock.Slots = modeName(entries[0].Mode), entries[0].Mode.Slots()
	return lock
}

// withoutOvertaken drops holders that a later grant shows to have finished:
// members answer at different moments, and a name can change hands between them.
func withoutOvertaken(entries []locks.Entry) []locks.Entry {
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
	return slices.DeleteFunc(entries, func(e locks.Entry) bool {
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

func (in *Inspector) party(e *locks.Entry) api.Party {
	p := api.Party{
		Machine: e.Machine, Node: e.Hold.Node.String(), User: e.Owner.User, PID: e.Owner.PID, Program: e.Owner.Program,
		Mode: modeName(e.Mode), Fence: api.Fence(e.Hold.Fence), Age: api.InSeconds(e.Age),
		Note: e.Note, Value: e.Value, Booking: e.Booking,
		Up: slices.ContainsFunc(in.members, func(m roster.Member) bool { return m.Node == e.Hold.Node }),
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
	if view := in.roster.View(); view != nil {
		if r := view.Reservations[e.Hold]; r != nil && r.Until != 0 {
			left := r.Until - in.roster.Uptime(in.now)
			if r.Booking {
				left = locks.LessMargin(left)
			}
			p.Left = new(api.InSeconds(max(0, left)))
		}
	}
	return p
}
