package locks

import (
	"errors"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// win lines up a claim that has all its keys. It is granted once the member is Ready.
func (t *Table) win(c *Claim) {
	c.stage = won
	t.winners = appendLive(t.winners, c, func(c *Claim) bool { return c.stage != won })
}

// appendLive drops a list's stale claims before it grows. Without a lease
// nothing else drains it, and cancelled claims would pile up.
func appendLive(claims []*Claim, c *Claim, stale func(*Claim) bool) []*Claim {
	if len(claims) == cap(claims) {
		claims = slices.DeleteFunc(claims, stale)
		claims = slices.Grow(claims, len(claims))
	}
	return append(claims, c)
}

func (t *Table) deliverNext() {
	c := t.winners[0]
	t.winners[0] = nil
	if len(t.winners) == 1 {
		t.winners = t.winners[:0] // keeps the capacity
	} else {
		t.winners = t.winners[1:]
	}
	if c.stage != won {
		return
	}
	if c.spec.Period != 0 && !c.marked {
		t.record(c, roster.Mark{Name: c.spec.Name, Period: c.spec.Period}, func() {
			c.marked = true
			t.win(c)
		})
		return
	}
	c.id = ids.Hold{Node: t.config.Node, Fence: t.tick()}
	if c.spec.Book {
		t.book(c)
		return
	}
	t.hand(c, t.lease.Until)
	t.reserveLater(c)
	if c.spec.Kind == api.Election {
		t.round.bully.Lead(c.spec.Name)
	}
}

// hand tells the client that it has the hold.
func (t *Table) hand(c *Claim, deadline clock.Instant) {
	if t.metered(c) {
		t.config.Meter.Waited(t.now.Sub(c.since))
	}
	c.stage, c.since = holding, t.now
	t.grants++
	t.observe(c, true)
	grant := api.Grant{Fence: c.id.Fence, Name: c.name(), Deadline: deadline}
	if c.spec.Slots > 0 {
		grant.Slot = c.pick
	}
	c.listener.Granted(grant)
}

// record makes a claim, which keeps its keys meanwhile, wait for the roster to take a command.
func (t *Table) record(c *Claim, command roster.Command, then func()) {
	c.stage = recording
	attempt := c.attempt
	t.host.Submit(command, func(now clock.Instant, err error) {
		t.advance(now)
		defer t.settle()
		switch {
		case c.stage != recording || c.attempt != attempt:
		case err == nil:
			then()
		case errors.Is(err, api.ErrAlreadyRan):
			t.refuse(c, errAlreadyRan(&c.spec))
		default:
			t.refuse(c, err)
		}
	})
}

func (t *Table) alreadyRan(spec *api.Spec) bool {
	view := t.roster.View()
	return view != nil && view.Periods[spec.Name] >= spec.Period
}

// reviewPeriods sends away the once jobs whose period another machine has begun.
func (t *Table) reviewPeriods() {
	t.periodic = slices.DeleteFunc(t.periodic, func(c *Claim) bool {
		if c.stage < recording && !c.marked && t.alreadyRan(&c.spec) {
			t.refuse(c, errAlreadyRan(&c.spec))
		}
		return !c.waiting()
	})
}

func errAlreadyRan(spec *api.Spec) error {
	start := time.Unix(int64(spec.Period), 0).UTC().Format(time.RFC3339)
	return api.Errorf(api.ErrAlreadyRan, "%q has already run in the period from %s, or a later one", spec.Name, start)
}
