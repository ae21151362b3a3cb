package locks

import (
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// Entry describes one claim on one name, for people.
type Entry struct {
	Name     string
	Election bool
	Mode     ids.Mode
	Slot     int
	// Hold has a zero Fence for a waiter.
	Hold    ids.Hold
	Machine string
	Arrival ids.Stamp
	Age     time.Duration
	Owner   api.Caller
	Note    string
	Rank    ids.Rank
	Value   string
	Booking bool
}

// Holding reports whether the entry is a holder's.
func (e *Entry) Holding() bool { return e.Hold.Fence != 0 }

// name is the name that a granted claim holds, or the first of them.
func (c *Claim) name() string {
	switch c.spec.Kind {
	case api.Any:
		return c.spec.Set[c.pick]
	case api.All:
		return c.spec.Set[0]
	}
	return c.spec.Name
}

func (c *Claim) appendEntries(entries []Entry, node ids.Node, machine string, age time.Duration, match func(string) bool) []Entry {
	names := c.spec.Set
	if c.spec.Kind != api.All && (c.spec.Kind != api.Any || !c.waiting()) {
		names = []string{c.name()}
	}
	hold := c.id
	if c.waiting() {
		hold = ids.Hold{Node: node}
	}
	for _, name := range names {
		if match == nil || match(name) {
			entries = append(entries, Entry{
				Name: name, Election: c.spec.Kind == api.Election, Mode: c.mode(), Slot: c.pick,
				Hold: hold, Machine: machine, Arrival: c.arrival, Age: age, Owner: *c.caller,
				Note: c.spec.Note, Rank: c.spec.Rank, Value: c.spec.Value, Booking: c.spec.Book,
			})
		}
	}
	return entries
}

// Entries lists the holds and waiters of this member's clients on the names that match.
func (t *Table) Entries(now clock.Instant, match func(name string) bool) []Entry {
	var entries []Entry
	for c := range t.claims.all() {
		if c.stage <= holding {
			entries = c.appendEntries(entries, t.config.Node, t.config.Name, now.Sub(c.since), match)
		}
	}
	return entries
}

// EntriesOf describes a reservation.
func EntriesOf(r *roster.Reservation) []Entry {
	c := Claim{stage: kept}
	c.describe(r)
	return c.appendEntries(nil, r.ID.Node, r.Machine, 0, nil)
}
