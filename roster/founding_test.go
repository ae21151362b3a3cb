package roster

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/ids"
)

func TestFoundingGivesAnOddSetOfTheTopRanks(t *testing.T) {
	for size, voters := range map[int]int{1: 1, 2: 1, 3: 3, 4: 3, 5: 5, 6: 5, 9: 5} {
		for seed := range uint64(5) {
			w := newWorld(t, seed)
			for range size {
				w.randomPause(time.Second)
				if len(w.on()) > 0 && w.on()[0].cluster() != 0 {
					w.fatalf("founded with too few")
				}
				w.add(size).start()
			}
			w.awaitReady(400 * ms)
			w.awaitVoters(0, w.machines[:voters]...)
		}
	}
}

func TestOnlyOneClusterIsFoundedThroughFaults(t *testing.T) {
	for seed := range uint64(100) {
		w := newWorld(t, seed)
		w.loss, w.duplication, w.delay = 0.2, 0.05, 20*ms
		for range 5 {
			w.add(3).start().fsync = 30 * ms
		}
		for range 12 {
			a, b := w.machines[w.rand.IntN(5)], w.machines[w.rand.IntN(5)]
			if w.sever(a, b); w.rand.IntN(3) == 0 {
				a.crash()
				a.start()
			}
			w.randomPause(200 * ms)
		}
		w.heal()
		w.awaitReady(20 * time.Second)
	}
}

// The middle node has said yes to a proposer that then founds out of its
// hearing. Nothing, not time nor a restart, may free it to found with another.
func TestPledgeOutlastsSilenceAndRestart(t *testing.T) {
	w := newWorld(t, 1)
	numbered := func(n ids.Node) func(*Config) { return func(c *Config) { c.Node = n } }
	proposer, middle, other := w.add(2, numbered(1)), w.add(2, numbered(2)), w.add(2, numbered(3))
	w.sever(proposer, other)
	proposer.start()
	middle.start()
	w.await("founding", time.Second, func() bool { return proposer.cluster() != 0 })
	w.isolate(proposer)
	other.start()
	w.run(time.Minute)
	middle.crash()
	middle.start()
	w.run(time.Minute)
	if !strings.Contains(middle.Reason(), "has not finished") {
		w.fatalf("the pledged node does not say what it waits for")
	}
	w.heal()
	w.awaitReady(2 * lease)
}

func TestFoundingSpeaksOnlyFromDisk(t *testing.T) {
	w := newWorld(t, 1)
	for range 3 {
		w.add(3).start().fsync = 100 * ms
	}
	// One node's answers are lost until the proposer, which has the lowest id, gives up.
	aborts, lost := 0, slices.MaxFunc(w.machines, func(a, b *machine) int { return cmp.Compare(a.config.Node, b.config.Node) })
	w.intercept = func(from, _ *machine, m message, _ func()) bool {
		if m.kind() > kindVerdict && from.stored[keyLineage] == nil {
			w.fatalf("a node acted for a cluster that it has not stored")
		}
		var stored founding
		_ = decode(from.stored[keyFounding], &stored) // with no record, it stays zero
		switch m := m.(type) {
		case *hello:
			if len(m.Lineage) > 0 && from.stored[keyLineage] == nil {
				w.fatalf("a cluster was announced before it was stored")
			}
		case *verdict:
			if m.Yes != (stored.Cluster == m.Cluster) {
				w.fatalf("a verdict of %v differs from the disk", m.Yes)
			}
			if !m.Yes {
				aborts++
			}
		}
		return aborts == 0 && m.kind() == kindVerdict && from == lost
	}
	// A latecomer arrives while the proposer is still writing.
	w.await("founding", 10*time.Second, func() bool {
		return slices.ContainsFunc(w.machines, func(m *machine) bool { return m.cluster() != 0 })
	})
	w.add(0).start()
	w.awaitReady(10 * time.Second)
	if aborts == 0 {
		w.fatalf("the scenario needs an abort")
	}
}

func TestNodesWithStateOrNoExpectNeverFound(t *testing.T) {
	w := newCluster(t, 1, 1)
	member := w.add(1).start()
	w.awaitReady(lease)
	w.machines[0].crash()
	member.crash()
	member.start()
	w.isolate(w.add(0).start())
	w.run(time.Minute)
	for _, m := range w.on() {
		if m.ready() || !strings.Contains(m.Reason(), "no quorum") {
			w.fatalf("%s has a lease, or does not say why not", m.config.Name)
		}
	}
}

// Links come up unevenly and replies are slow, as on an overloaded network, so several propose at once.
func TestManySlowFoundersAgreeWithLittleTraffic(t *testing.T) {
	const size = 60
	w := newWorld(t, 1)
	w.delay, w.loss = 600*ms, 0.1
	for range size {
		w.add(size).start().fsync = 200 * ms
	}
	took := w.await("founding", 30*time.Second, func() bool { return w.founded != 0 })
	t.Logf("founded after %v and %d packets", took, w.packets)
	if w.packets > 3*size*size {
		w.fatalf("%d packets", w.packets)
	}
}

// Two proposers each hold a pledge that the other needs, and neither is in the other's plan.
func TestARivalOutsideThePlanGivesWay(t *testing.T) {
	w := newWorld(t, 1)
	for n := range ids.Node(4) {
		w.add(3, func(c *Config) { c.Node = n + 1 }).start()
	}
	w.run(listenTime / 2)
	propose := func(proposer, pledged, missing *machine) {
		plan := &founding{Cluster: proposer.newClusterID(), Proposer: proposer.cfg.Node}
		plan.Seats = seating{{ID: 1, Role: voter, Voter: proposer.voter()}}
		pledged.setPledge(plan)
		proposer.setPledge(plan)
		proposer.founder.attempts = 6 // so it would wait 16 s
		proposer.founder.awaited = slices.DeleteFunc(proposer.cofounders(), func(p *peer) bool { return p.Node != missing.cfg.Node })
	}
	m := w.machines
	propose(m[0], m[2], m[3])
	propose(m[1], m[3], m[2])
	w.await("founding", time.Second, func() bool { return w.founded != 0 })
}
