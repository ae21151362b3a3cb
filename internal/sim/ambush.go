package sim

import (
	"fmt"
	"time"

	"github.com/peer/peer/internal/api"
)

// The margins of the protocol are a few milliseconds wide, and faults at random
// times seldom find them. An ambush waits for the worst moment.

// spring runs an ambush, once, as soon as the peer has finished its step.
func (m *Machine) spring(ambush *func()) {
	if *ambush != nil {
		m.world.After(0, *ambush)
		*ambush = nil
	}
}

func (r *run) unlessCalm(do func()) func() {
	return func() {
		if !r.calm {
			do()
		}
	}
}

// strandHolder cuts a holder off just after a renewal, when its deadline is
// furthest away. It holds to the last moment, and another machine is waiting.
func (r *run) strandHolder() {
	m := r.victim()
	spec := api.Spec{Name: fmt.Sprint("stranded-", r.serial), TTL: pick(r.World, 0, 0, r.leases(2))}
	holder := m.Claim(spec)
	holder.OnGrant = func() {
		waiter := pick(r.World, r.machines...).Claim(api.Spec{Name: spec.Name})
		waiter.OnGrant = waiter.Release
		r.After(r.leases(4), holder.Release)
		r.After(r.upTo(r.leases(0.6)), func() { m.onRenewal = r.unlessCalm(func() { r.strand(m) }) })
	}
}

// strand may take the roster's leader away too, so that its successor must work out the lease.
func (r *run) strand(m *Machine) {
	leader := r.named(m.Status().RosterLeader, m)
	heal := r.Isolate(pick(r.World, []*Machine{m}, []*Machine{m, leader})...)
	r.repairAfter(r.leases(1.2)+r.spell(), m.Name+" is stranded", heal)
	if leader != m && r.chance(0.3) {
		leader.Kill()
		r.repairAfter(r.upTo(r.leases(0.3)), leader.Name+"'s peer is killed", leader.Start)
	}
}

// strikeAtWrite harms a machine just as a promise reaches its disk: a pledge, a founding, a vote or an entry.
func (r *run) strikeAtWrite() {
	m := r.victim()
	writes := r.rand.IntN(3)
	var ambush func()
	ambush = r.unlessCalm(func() {
		switch writes--; {
		case writes >= 0:
			m.onWrite = ambush
		case r.chance(0.5):
			r.repairLater(m.Name+" is cut off at a write", r.Isolate(m))
		default:
			m.Kill()
			r.repairAfter(pick(r.World, time.Millisecond, r.spell()), m.Name+"'s peer is killed at a write", m.Start)
		}
	})
	m.onWrite = ambush
}
