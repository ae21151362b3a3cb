package locks

import (
	"slices"
	"strings"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Every kind of lock is a way of taking keys:
//
//   - A set takes its names in sorted order, so two sets never deadlock.
//   - A pool tries its names in turn. If all are busy it waits for all, and
//     keeps the first to come.
//   - Slots are a pool behind a gate: the name itself, held in a mode that only
//     users with the same number of slots share.

// gate is the index of the part that holds a slotted name itself.
const gate = -1

func (c *Claim) mode() ids.Mode {
	switch {
	case c.spec.Slots > 0:
		return ids.SlotsMode(c.spec.Slots)
	case c.spec.Shared:
		return ids.Shared
	}
	return ids.Exclusive
}

func (c *Claim) poolSize() int {
	if c.spec.Kind == api.Any {
		return len(c.spec.Set)
	}
	return c.spec.Slots
}

// seekIfIdle starts a claim that had no view or lease to start in. A candidate waits to win.
func (t *Table) seekIfIdle(c *Claim) {
	if c.stage == idle && c.spec.Kind != api.Election {
		t.seek(c)
	}
}

// seek starts a claim on its first key.
func (t *Table) seek(c *Claim) {
	c.stage = seeking
	switch {
	case c.spec.Kind == api.Election:
		t.enqueue(c, 0, electionKey(c.spec.Name), ids.Exclusive, false)
	case c.spec.Kind == api.All:
		slices.Sort(c.spec.Set)
		t.enqueue(c, 0, c.spec.Set[0], c.mode(), c.spec.Try)
	case c.spec.Kind == api.Any:
		t.searchPool(c)
	case c.spec.Slots > 0:
		// Tried first, so that a disagreement is an error and not a wait.
		t.enqueue(c, gate, c.spec.Name, c.mode(), true)
	default:
		t.enqueue(c, 0, c.spec.Name, c.mode(), c.spec.Try)
	}
}

func (t *Table) searchPool(c *Claim) {
	switch size := c.poolSize(); {
	case c.pick < size:
		t.enqueueInPool(c, c.pick, true)
	case c.spec.Try:
		t.refuse(c, errBusy(&c.spec))
	default:
		for i := range size {
			t.enqueueInPool(c, i, false)
		}
	}
}

func (t *Table) enqueueInPool(c *Claim, i int, try bool) {
	if c.spec.Kind == api.Any {
		t.enqueue(c, i, c.spec.Set[i], c.mode(), try)
	} else {
		t.enqueue(c, i, slotKey(c.spec.Name, i), ids.Exclusive, try)
	}
}

// judge moves a claim on after one of its parts was granted or denied.
func (t *Table) judge(v verdict) {
	p, c := v.part, v.part.claim
	if p.queue == nil {
		return
	}
	if v.granted {
		t.ask(p.queue)
		t.afterGrant(c, p)
		return
	}
	t.drop(p)
	c.parts = c.parts[:len(c.parts)-1] // a claim tries one key at a time
	switch {
	case p.index == gate:
		t.explainClosedGate(c)
	case c.poolSize() > 0:
		c.pick++
		t.searchPool(c)
	default:
		t.refuse(c, errBusy(&api.Spec{Name: p.request.Name}))
	}
}

func (t *Table) afterGrant(c *Claim, p *part) {
	switch next := p.index + 1; {
	case p.index == gate:
		t.searchPool(c)
		return
	case c.spec.Kind == api.All && next < len(c.spec.Set):
		t.enqueue(c, next, c.spec.Set[next], c.mode(), c.spec.Try)
		return
	case c.poolSize() > 0:
		c.pick = p.index
		c.parts = slices.DeleteFunc(c.parts, func(other *part) bool {
			if other != p && other.index != gate {
				t.drop(other)
			}
			return other.queue == nil
		})
	}
	t.win(c)
}

func (t *Table) explainClosedGate(c *Claim) {
	attempt := c.attempt
	t.host.OtherSlots(c.spec.Name, c.spec.Slots, func(now clock.Instant, other int) {
		t.advance(now)
		defer t.settle()
		switch {
		case c.stage != seeking || c.attempt != attempt:
		case other != 0:
			t.refuse(c, api.Errorf(api.ErrSlotsDiffer, "%q is in use with %d slots, but you asked for %d: give the same number everywhere", c.spec.Name, other, c.spec.Slots))
		case c.spec.Try:
			t.refuse(c, errBusy(&api.Spec{Name: c.spec.Name}))
		default:
			t.enqueue(c, gate, c.spec.Name, c.mode(), false)
		}
	})
}

func errBusy(spec *api.Spec) error {
	const next = "wait for it, or see who has it with `peer locks`"
	switch {
	case spec.Kind == api.Any:
		return api.Errorf(api.ErrBusy, "every one of %.1024q is taken: %s", strings.Join(spec.Set, ","), next)
	case spec.Slots > 0:
		return api.Errorf(api.ErrBusy, "all %d slots of %q are taken: %s", spec.Slots, spec.Name, next)
	}
	return api.Errorf(api.ErrBusy, "%q is taken: %s", spec.Name, next)
}
