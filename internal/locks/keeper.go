package locks

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/roster"
)

// A reservation's keys are held by its keeper: the member that made it, or the
// coordinator once that member has gone. To the algorithms it is one more
// surviving hold, so none of them knows about reservations. The keeper changes
// only with the epoch, and so behind a barrier.

func keeper(r *roster.Reservation, view *roster.View, coordinator ids.Member) ids.Member {
	if _, present := view.Member(r.Member); present {
		return r.Member
	}
	return coordinator
}

func compareHolds(a, b ids.Hold) int {
	return cmp.Or(cmp.Compare(a.Fence, b.Fence), cmp.Compare(a.Node, b.Node))
}

// sortReservations lets go of the reservations that pass to another keeper in
// this view, and returns those whose keys this member must now take.
func (t *Table) sortReservations(view *roster.View) (adopted []*roster.Reservation) {
	coordinator := view.Coordinator().ID
	for c := range t.claims.all() {
		if c.stage == kept && keeper(view.Reservations[c.id], view, coordinator) != t.self {
			t.end(c)
		}
	}
	for id, r := range view.Reservations {
		_, discarded := t.discarded[id]
		c := t.recorded[id]
		held := t.kept[id] != nil || c != nil && c.reservation != away
		if !discarded && !held && keeper(r, view, coordinator) == t.self {
			adopted = append(adopted, r)
		}
	}
	for _, c := range t.returning {
		// The coordinator kept this one for itself, and has now reclaimed it.
		if r := view.Reservations[c.id]; r != nil && r.Member == t.self && t.kept[c.id] != nil && c.reservation == away {
			t.end(t.kept[c.id])
			adopted = append(adopted, r)
		}
	}
	slices.SortFunc(adopted, func(a, b *roster.Reservation) int { return compareHolds(a.ID, b.ID) })
	return adopted
}

// adopt takes a reservation's keys at the start of an epoch.
func (t *Table) adopt(r *roster.Reservation) {
	c := t.recorded[r.ID]
	if c != nil && r.Member == t.self {
		t.welcomeBack(c)
	} else {
		c = &Claim{stage: kept, weight: 1}
		c.describe(r)
		t.add(c)
		t.kept[r.ID] = c
	}
	for i, held := range r.Keys {
		t.attach(c, i, mutex.Request{Name: held.Key, Mode: held.Mode, Time: r.ID.Fence}).held = true
	}
}

// describe fills in what a reservation says about the claim that made it.
func (c *Claim) describe(r *roster.Reservation) {
	c.id, c.machine = r.ID, r.Machine
	if c.caller == nil {
		c.caller = &r.Owner
	}
	c.spec = api.Spec{TTL: r.TTL, Book: r.Booking, Note: r.Note, Value: r.Value, Rank: r.Rank, HasRank: true, NoPreempt: r.NoPreempt}
	for _, held := range r.Keys {
		switch name, suffix := splitKey(held.Key); suffix {
		case "":
			c.spec.Name, c.spec.Set = name, append(c.spec.Set, name)
			c.spec.Shared, c.spec.Slots = held.Mode == ids.Shared, held.Mode.Slots()
		case electionSuffix:
			c.spec.Kind, c.spec.Name = api.Election, name
		default:
			c.pick, _ = strconv.Atoi(suffix)
		}
	}
	if len(c.spec.Set) > 1 {
		c.spec.Kind = api.All
	}
}

// reviewReservations acts on the reservations that were removed or broken.
func (t *Table) reviewReservations(view *roster.View) {
	touched, all := t.roster.TakeTouched()
	if all || t.round == nil {
		touched = slices.AppendSeq(slices.Collect(maps.Keys(t.recorded)), maps.Keys(t.kept))
		slices.SortFunc(touched, compareHolds)
	}
	for _, id := range touched {
		t.reviewReservation(id, view)
	}
}

func (t *Table) reviewReservation(id ids.Hold, view *roster.View) {
	r := view.Reservations[id]
	if c := t.kept[id]; c != nil && r == nil {
		t.observe(c, false)
		t.end(c)
	}
	if r != nil && r.Booking && r.BrokenBy != "" && id.Node == t.config.Node {
		t.rememberBroken(r)
	}
	c := t.recorded[id]
	if c == nil || c.reservation < reserved || r != nil && r.BrokenBy == "" {
		return
	}
	switch {
	case c.stage != resuming:
		t.revoke(c, whyGone(r))
	case r != nil:
		t.turnAway(c, whyGone(r))
	default:
		t.expire(c, whyGone(r))
	}
}

func whyGone(r *roster.Reservation) error {
	if r != nil && r.BrokenBy != "" {
		return errBroken(r.BrokenBy)
	}
	return api.Errorf(api.ErrLost, "the hold's ttl ran out while this machine was away: take it again, with a longer ttl if need be")
}

// maxBroken bounds the broken bookings that are remembered for their owners.
const maxBroken = 256

// BrokenBooking is a booking of this node that somebody broke.
type BrokenBooking struct {
	Entry
	By string
}

func (t *Table) rememberBroken(r *roster.Reservation) {
	for _, entry := range EntriesOf(r) {
		t.broken = append(t.broken, BrokenBooking{entry, r.BrokenBy})
	}
	t.broken = t.broken[max(0, len(t.broken)-maxBroken):]
}

// Broken lists this node's latest broken bookings, oldest first.
func (t *Table) Broken() []BrokenBooking { return t.broken }
