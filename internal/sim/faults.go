package sim

import (
	"slices"
	"sync"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

func (r *run) startFaults() {
	all := []func(){
		r.isolateOne, r.isolateOne, r.split, r.cutOneWay, r.cutPair, r.clog,
		r.killPeer, r.powerOff, r.powerOffAll, r.stopPeer, r.pausePeer, r.slowDisk, r.wipe,
		r.changePolicy, r.forgetAbsent, r.changeAddress, r.strandHolder, r.strandHolder, r.strikeAtWrite,
	}
	// A run with few kinds of fault goes deeper into each.
	var faults []func()
	for _, fault := range all {
		if r.chance(0.4) {
			faults = append(faults, fault)
		}
	}
	faults = append(faults, pick(r.World, all...))
	if r.chance(0.25) {
		// The founding is over before most runs have their first fault.
		for range 3 {
			pick(r.World, r.strikeAtWrite, r.strikeAtWrite, r.cutPair)()
		}
	}
	r.every(r.leases(pick(r.World, 0.5, 2, 2, 6)), func() { pick(r.World, faults...)() })
}

// every runs do at random times, at most gap apart, until the calm.
func (r *run) every(gap time.Duration, do func()) {
	r.After(r.upTo(gap), func() {
		if !r.calm {
			do()
			r.every(gap, do)
		}
	})
}

// victim favours the machines that matter most: the roster's leader and the coordinator.
func (r *run) victim() *Machine {
	m := pick(r.World, r.machines...)
	s := m.Status()
	return r.named(pick(r.World, m.Name, s.RosterLeader, s.Coordinator), m)
}

func (r *run) named(name string, otherwise *Machine) *Machine {
	if i := slices.IndexFunc(r.machines, func(m *Machine) bool { return m.Name == name }); i >= 0 {
		return r.machines[i]
	}
	return otherwise
}

func (r *run) spell() time.Duration { return r.upTo(r.leases(pick(r.World, 0.3, 1.2, 1.2, 3, 6))) }

// repairLater undoes a fault after a while, or at the calm.
func (r *run) repairLater(what string, repair func()) { r.repairAfter(r.spell(), what, repair) }

func (r *run) repairAfter(d time.Duration, what string, repair func()) {
	r.logf("fault: %s", what)
	once := sync.OnceFunc(func() {
		r.logf("repaired: %s", what)
		repair()
	})
	r.repairs = append(r.repairs, once)
	r.After(d, once)
}

func (r *run) isolateOne() {
	m := r.victim()
	r.repairLater(m.Name+" is cut off", r.Isolate(m))
}

func (r *run) someMachines() (group []*Machine, names string) {
	for _, m := range r.machines {
		if r.chance(0.5) {
			group, names = append(group, m), names+m.Name+" "
		}
	}
	return group, names
}

func (r *run) split() {
	group, names := r.someMachines()
	r.repairLater(names+"are split off", r.Isolate(group...))
}

func (r *run) cutOneWay() {
	m := r.victim()
	group, names := r.someMachines()
	if r.chance(0.5) {
		r.repairLater(names+"cannot hear "+m.Name, r.Cut([]*Machine{m}, group))
	} else {
		r.repairLater(names+"cannot be heard by "+m.Name, r.Cut(group, []*Machine{m}))
	}
}

func (r *run) cutPair() {
	pair := []*Machine{r.victim(), r.victim()}
	r.repairLater(pair[0].Name+" and "+pair[1].Name+" cannot talk", r.Cut(pair, pair))
}

func (r *run) clog() {
	m, until := r.victim(), r.now+r.spell()
	group, names := r.someMachines()
	inbound := r.chance(0.5)
	r.logf("fault: %s's links with %sare clogged until %v, inbound %v", m.Name, names, until, inbound)
	for _, other := range group {
		if inbound {
			r.net.clogs[path{other, m}] = until
		} else {
			r.net.clogs[path{m, other}] = until
		}
	}
}

func (r *run) killPeer() {
	m := r.victim()
	m.Kill()
	r.repairLater(m.Name+"'s peer is killed", m.Start)
}

func (r *run) stopPeer() {
	m := r.victim()
	m.Stop()
	r.repairLater(m.Name+"'s peer is stopped", func() {
		m.Kill()
		m.Start()
	})
}

func (r *run) powerOff() { r.cutPower(r.victim()) }

func (r *run) powerOffAll() {
	if r.chance(0.3) {
		for _, m := range r.machines {
			r.cutPower(m)
		}
	}
}

func (r *run) cutPower(m *Machine) {
	m.PowerOff()
	r.repairLater(m.Name+" is off", m.Start)
}

func (r *run) pausePeer() { r.victim().Pause(r.spell()) }

func (r *run) slowDisk() {
	m := r.victim()
	m.DiskDelay = r.lease
	r.repairLater(m.Name+"'s disk is slow", func() { m.DiskDelay = r.leases(0.001) })
}

func (r *run) changeAddress() {
	m := r.victim()
	r.logf("fault: %s changes address", m.Name)
	r.readdress(m)
	r.beacon(m, false)
}

// canSpareVoter reports that a majority would outlive the loss of one machine for good.
func (r *run) canSpareVoter() bool {
	return !r.lostVoter && !slices.ContainsFunc(r.machines, func(m *Machine) bool {
		s := m.Status()
		return !s.Ready || len(voters(s)) < 3
	})
}

func (r *run) wipe() {
	if !r.canSpareVoter() {
		return
	}
	m := r.victim()
	// While one voter is becoming three, status shows three and yet the one is still needed.
	if slices.Equal(r.founders, []string{m.node.String()}) {
		return
	}
	r.lostVoter = true
	m.PowerOff()
	m.Wipe()
	m.Expect = 0
	r.repairLater(m.Name+" is wiped", m.Start)
}

func (r *run) forgetAbsent() {
	m := pick(r.World, r.machines...)
	// Shrinking the voters could leave a wiped one with half of the votes.
	if absent := m.Status().Absent; len(absent) > 0 && !r.lostVoter {
		r.lostVoter = true
		m.Do(api.Op{Verb: api.Forget, Name: pick(r.World, absent...).Node}, func(error) {})
	}
}

func (r *run) changePolicy() {
	op := api.Op{Verb: api.SetPolicy, Name: pick(r.World, "*", "a", "b"), Algorithm: ids.Algorithm(r.rand.IntN(ids.Algorithms))}
	pick(r.World, r.machines...).Do(op, func(error) {})
}

// heal ends all faults.
func (r *run) heal() {
	r.logf("calm")
	r.calm = true
	for _, repair := range r.repairs {
		repair()
	}
	r.net.loss = 0
	clear(r.net.clogs)
	for _, m := range r.machines {
		m.Start()
	}
}
