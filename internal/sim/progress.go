package sim

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/inspect"
)

// demandProgressOfAMajority leaves a minority dead, cut off, deaf or dumb from
// the moment of the calm. The rest must form a view and serve all their waiters.
func (r *run) demandProgressOfAMajority() {
	if r.spare == 0 || r.lostVoter || r.cluster == "" || r.chance(0.3) {
		return
	}
	var away []*Machine
	for range r.spare {
		away = append(away, r.victim())
	}
	rest := slices.DeleteFunc(slices.Clone(r.machines), func(m *Machine) bool { return slices.Contains(away, m) })
	// Until a founding is known to one of the rest, they may rightly wait for its proposer.
	if !slices.ContainsFunc(rest, func(m *Machine) bool { return m.Status().Cluster != "" }) {
		return
	}
	for _, m := range away {
		switch one := []*Machine{m}; pick(r.World, "off", "cut off", "deaf", "dumb") {
		case "off":
			m.PowerOff()
			defer m.Start()
		case "cut off":
			r.logf("%s stays cut off", m.Name)
			defer r.Isolate(m)()
		case "deaf":
			r.logf("%s stays deaf", m.Name)
			defer r.Cut(r.machines, one)()
		case "dumb":
			r.logf("%s stays dumb", m.Name)
			defer r.Cut(one, r.machines)()
		}
	}
	r.Run(r.leases(2))
	r.Require(r.leases(15)+3*time.Second, "the majority is ready in one view", func() bool { return settled(rest) })
	for _, m := range rest {
		c := m.Claim(api.Spec{Name: pick(r.World, lockNames...)})
		c.OnGrant = c.Release
		c.OnEnd = func() { r.reach(BareMajority, c.Grant.Fence != 0) }
	}
	r.drain(rest)
}

// demandProgress checks what is promised once the faults have stopped.
func (r *run) demandProgress() {
	if r.cluster == "" {
		// Failed foundings back off by seconds, whatever the lease.
		r.Require(time.Minute, "the cluster is founded", func() bool { return r.machines[0].Status().Cluster != "" })
	}
	r.Run(r.leases(2))
	r.Require(r.leases(15)+3*time.Second, "every machine is ready in one view", r.Settled)
	r.drain(r.machines)
	// The steps allow no time to find a relay, so discovery first makes up for the beacons that were lost.
	for _, m := range r.machines {
		r.beacon(m, false)
	}
	steps := []func(){r.checkOneTryWins, r.checkArrivalOrder, r.checkTopRankLeads, r.checkNobodyStarves, r.checkSurvivors}
	for _, step := range steps {
		if r.failure == nil && r.chance(0.5) {
			step()
		}
	}
}

// Settled reports whether every running peer can grant, in one view that has just those peers.
func (w *World) Settled() bool { return settled(w.running()) }

func settled(up []*Machine) bool {
	var epoch ids.Epoch
	for _, m := range up {
		s := m.Status()
		if !s.Ready || len(s.Members) != len(up) || epoch != 0 && s.Epoch != epoch {
			return false
		}
		epoch = s.Epoch
	}
	return true
}

func (w *World) running() []*Machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *Machine) bool { return !m.Up() })
}

// List is what `peer locks` shows on the machine.
func (m *Machine) List(pattern string) (listing api.Listing, err error) {
	answered := false
	m.Call(func(e *engine.Engine, now clock.Instant) {
		e.List(now, api.Filter{Pattern: pattern}, func(found *inspect.Findings, failure error) {
			if err, answered = failure, true; err == nil {
				listing = found.Listing()
			}
		})
	})
	m.world.Require(10*time.Second, "a listing", func() bool { return answered })
	return listing, err
}

// drain has every waiter on the machines served and leaves nothing held. Only bookings, which
// may have lost their owner, get help.
func (r *run) drain(machines []*Machine) {
	waiters := 0
	for _, m := range machines {
		waiters += len(m.clients)
	}
	// Each may hold for four leases, and the holds of the dead last their ttl.
	deadline := r.now + r.leases(float64(4*waiters+3*longestTTL))
	for r.failure == nil {
		listing, err := machines[0].List("")
		idle := !slices.ContainsFunc(machines, func(m *Machine) bool { return len(m.clients) > 0 })
		if err == nil && idle && len(listing.Locks)+len(listing.Elections)+len(listing.Unanswered) == 0 {
			r.Run(r.leases(0.3))
			return
		}
		if r.now > deadline {
			r.failf("waiters starve or holds leak: %+v %v%s", listing, err, r.describe())
		}
		for _, lock := range listing.Locks {
			for _, holder := range lock.Holders {
				if holder.Booking && holder.Left == nil {
					machines[0].breakHold(lock.Name, ids.Stamp(holder.Fence), func(error) {})
				}
			}
		}
		r.Run(r.leases(0.5))
	}
}

func count(clients []*Client, is func(*Client) bool) (n int) {
	for _, c := range clients {
		if is(c) {
			n++
		}
	}
	return n
}

func (r *run) releaseAll(clients []*Client) {
	for _, c := range clients {
		c.Release()
	}
	r.Run(r.leases(0.3))
}

func (r *run) checkOneTryWins() {
	spec := api.Spec{Name: pick(r.World, lockNames...), Try: true, Slots: pick(r.World, 0, 0, 2)}
	var clients []*Client
	for _, m := range slices.Concat(r.machines, r.machines[:1]) {
		clients = append(clients, m.Claim(spec))
	}
	r.Require(r.lease, "every try is answered", func() bool { return count(clients, (*Client).Waiting) == 0 })
	if winners := count(clients, (*Client).Holding); winners != max(1, spec.Slots) {
		r.failf("%d simultaneous tries of a free name won%s", winners, r.describe())
	}
	r.releaseAll(clients)
}

// checkArrivalOrder does not apply to the ring, which serves in its own order.
func (r *run) checkArrivalOrder() {
	spec := api.Spec{Name: pick(r.World, lockNames...)}
	var clients []*Client
	for range 5 {
		clients = append(clients, pick(r.World, r.machines...).Claim(spec))
		r.Run(r.leases(0.25) + 10*time.Millisecond)
	}
	listing, _ := r.machines[0].List(spec.Name)
	if len(listing.Locks) != 1 || len(listing.Locks[0].Holders)+len(listing.Locks[0].Waiters) != len(clients) {
		r.failf("the listing misses claims: %+v%s", listing, r.describe())
		return
	}
	for len(clients) > 0 && r.failure == nil {
		r.Require(r.lease, "the next waiter is served", func() bool { return count(clients, (*Client).Holding) > 0 })
		i := max(0, slices.IndexFunc(clients, (*Client).Holding))
		if i != 0 && listing.Locks[0].Algorithm != ids.Ring {
			r.failf("a waiter passed %d earlier ones: %v", i, clients[i])
		}
		clients[i].Release()
		clients = slices.Delete(clients, i, i+1)
	}
	r.Run(r.leases(0.3))
}

func (r *run) checkTopRankLeads() {
	var clients []*Client
	for i, rank := range r.rand.Perm(len(r.machines)) {
		c := r.machines[i].Claim(api.Spec{Kind: api.Election, Name: "x", Rank: ids.Rank(rank), HasRank: true})
		c.OnRevoke = c.Release
		clients = append(clients, c)
		r.Run(r.upTo(r.leases(pick(r.World, 0, 0.1))))
	}
	slices.SortFunc(clients, func(a, b *Client) int { return int(b.Spec.Rank - a.Spec.Rank) })
	for _, c := range clients {
		if !c.Ended() {
			r.Require(r.leases(0.9), "the top rank leads, with no timeout", c.Holding)
			c.Release()
		}
	}
	r.Run(r.leases(0.3))
}

// checkNobodyStarves has every machine but one take a name again and again, as readers or writers.
func (r *run) checkNobodyStarves() {
	spec := api.Spec{Name: pick(r.World, lockNames...), Shared: r.chance(0.5)}
	served := false
	var hog func(m *Machine)
	hog = func(m *Machine) {
		if !served {
			c := m.Claim(spec)
			c.OnGrant = func() { r.After(r.leases(0.02), c.Release) }
			c.OnEnd = func() { r.After(0, func() { hog(m) }) }
		}
	}
	for _, m := range r.machines {
		hog(m)
		r.After(r.leases(0.01), func() { hog(m) })
	}
	r.Run(r.leases(0.1))
	writer := pick(r.World, r.machines...).Claim(api.Spec{Name: spec.Name})
	r.Require(r.leases(3), "a writer is served among busy users", writer.Holding)
	served = true
	writer.Release()
	r.drain(r.machines)
}

// checkSurvivors kills a machine that the cluster can spare. That must cost one
// lease, and must not disturb the holders elsewhere.
func (r *run) checkSurvivors() {
	if !r.canSpareVoter() {
		return
	}
	// Two that have yet to hear each other's beacon may depend on the victim as their relay.
	if slices.ContainsFunc(r.machines, func(m *Machine) bool { return relays(m.Status()) }) {
		r.Run(beaconEvery)
	}
	victim := r.victim()
	var bystanders []*Client
	for _, m := range r.machines {
		if m != victim && m.Lease == r.lease {
			bystanders = append(bystanders, m.Claim(api.Spec{Name: "own-" + m.Name}))
		}
	}
	holder := victim.Claim(api.Spec{Name: "a"})
	r.Require(r.lease, "free names are granted", func() bool {
		return holder.Holding() && count(bystanders, (*Client).Waiting) == 0
	})
	r.Run(r.upTo(r.lease))
	victim.PowerOff()
	waiter := pick(r.World, r.running()...).Claim(api.Spec{Name: "a"})
	r.Require(r.leases(2), "a dead machine's name is handed on", waiter.Holding)
	r.Run(r.lease)
	if count(bystanders, (*Client).Holding) != len(bystanders) {
		r.failf("%s's death cost another machine its hold%s", victim.Name, r.describe())
	}
}
