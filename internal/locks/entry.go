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

// names lists what the claim holds or awaits.
func (c *Claim) names() []string {
	if c.spec.Kind == api.All || c.spec.Kind == api.Any && c.waiting() {
		return c.spec.Set
	}
	return []string{c.name()}
}

func (c *Claim) entry(name string, node ids.Node, machine string, age time.Duration) Entry {
	hold := c.id
	if c.waiting() {
		hold = ids.Hold{Node: node}
	}
	return Entry{
		Name: name, Election: c.spec.Kind == api.Election, Mode: c.mode(), Slot: c.pick,
		Hold: hold, Machine: machine, Arrival: c.arrival, Age: age, Owner: *c.caller,
		Note: c.spec.Note, Rank: c.spec.Rank, Value: c.spec.Value, Booking: c.spec.Book,
	}
}

// Entries lists the holds and waiters of this member's clients on the names that match.
func (t *Table) Entries(now clock.Instant, match func(name string) bool) []Entry {
	// Entries are large, so they are counted before they are made.
	type found struct {
		claim *Claim
		name  string
	}
	var matches []found
	for c := range t.claims.all() {
		if c.stage > holding {
			continue
		}
		for _, name := range c.names() {
			if match(name) {
				matches = append(matches, found{c, name})
			}
		}
	}
	entries := make([]Entry, len(matches))
	for i, m := range matches {
		entries[i] = m.claim.entry(m.name, t.config.Node, t.config.Name, now.Sub(m.claim.since))
	}
	return entries
}

// EntriesOf describes a reservation.
func EntriesOf(r *roster.Reservation) (entries []Entry) {
	c := Claim{stage: kept}
	c.describe(r)
	for _, name := range c.names() {
		entries = append(entries, c.entry(name, r.ID.Node, r.Machine, 0))
	}
	return entries
}
