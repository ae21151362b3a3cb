package roster

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

func (w *world) awaitVoters(limit time.Duration, voters ...*machine) {
	w.t.Helper()
	w.await("wanted set of voters", limit, func() bool {
		s := voters[0].state
		return s != nil && len(s.seats) == len(voters) && len(s.seats.with(voter)) == len(voters) &&
			!slices.ContainsFunc(voters, func(m *machine) bool { return !s.IsVoter(m.config.Node) })
	})
}

func (m *machine) warns(text string) bool {
	return slices.ContainsFunc(m.Warnings(), func(w string) bool { return strings.Contains(w, text) })
}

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

func TestAHundredJoinInFewEpochs(t *testing.T) {
	w := newWorld(t, 1)
	for i := range 100 {
		w.add(3 * max(0, min(1, 3-i))).start()
		w.run(5 * ms)
	}
	took := w.awaitReady(time.Second)
	t.Logf("ready %v after the last start, in epoch %d", took, w.leader().View().Epoch)
	if epoch := w.leader().View().Epoch; epoch > 20 {
		w.fatalf("%d epochs", epoch)
	}
	w.run(2 * lease)
	w.leader().crash()
	w.awaitReady(lease + 50*ms)
	w.expectNoLapse(w.on()...)
}

func TestVotersGrowByThemselves(t *testing.T) {
	w := newCluster(t, 1, 1)
	for _, voters := range []int{1, 3, 3, 5, 5} {
		w.add(0).start()
		w.awaitReady(lease)
		w.run(lease)
		w.awaitVoters(0, w.machines[:voters]...)
		if sole := w.machines[0].warns("sole voter"); sole != (len(w.machines) == 2) {
			w.fatalf("wrong warning about a sole voter")
		}
	}
	w.expectNoLapse(w.on()...)
}

func TestOnlyALongAbsentVoterIsReplaced(t *testing.T) {
	w := newCluster(t, 1, 4)
	m := w.machines
	m[2].crash()
	w.run(time.Minute)
	w.awaitVoters(0, m[0], m[1], m[2])
	w.awaitVoters(2*time.Minute, m[0], m[1], m[3])
	m[2].start()
	w.awaitReady(lease)
	m[0].crash()
	w.awaitReady(2 * lease)
	w.expectNoLapse(w.on()...)
}

func TestWipedVoterIsReplacedByItsNewSelf(t *testing.T) {
	for _, keepsID := range []bool{false, true} {
		w := newCluster(t, 1, 3)
		wiped := w.machines[2]
		wiped.crash()
		if clear(wiped.stored); !keepsID {
			wiped.config.Node++
		}
		wiped.start()
		w.run(5 * lease)
		w.awaitVoters(0, w.machines...)
		w.leader().crash()
		w.awaitReady(2 * lease)
	}
}

func TestVoterRestoredFromABackupTakesANewSeat(t *testing.T) {
	w := newCluster(t, 1, 3)
	m := w.machines[2]
	backup, seat := maps.Clone(m.stored), m.raft.Seat
	m.must(NewEpoch{})
	w.run(lease)
	m.crash()
	m.stored = backup
	m.start()
	w.await("new seat", 5*lease, func() bool { return m.raft != nil && m.raft.Seat != seat })
	w.awaitVoters(lease, w.machines...)
}

func TestAnyMajorityReturnsFromAPowerCut(t *testing.T) {
	for seed := range uint64(15) {
		w := newCluster(t, seed, 1)
		for range 4 {
			w.add(0).start()
		}
		w.awaitVoters(lease, w.machines...)
		w.machines[4].must(Mark{Name: "report", Period: 7})
		w.run(10 * ms)
		epoch := w.leader().View().Epoch
		for _, m := range w.machines {
			m.crash()
		}
		for _, i := range w.rand.Perm(5)[:3] {
			w.randomPause(time.Minute)
			w.machines[i].start()
		}
		w.awaitReady(lease + 100*ms)
		if v := w.leader().View(); v.Epoch <= epoch || v.Periods["report"] != 7 {
			w.fatalf("the state went back: %+v", v)
		}
	}
}

func TestLeavingTakesMilliseconds(t *testing.T) {
	for i := range 4 {
		w := newCluster(t, 1, 4)
		leaver := w.machines[i]
		last := leaver.submit(Mark{Name: "last words", Period: 1})
		if took := leaver.stop(); took > 15*ms {
			w.fatalf("the leave took %v", took)
		}
		if err, decided := leaver.outcomes[last]; err != nil || !decided {
			w.fatalf("a command submitted before the leave was dropped: %v", err)
		}
		w.awaitReady(2 * ms)
		began := w.now
		if w.on()[0].must(NewEpoch{}); w.now-began > 15*ms {
			w.fatalf("the lead was not handed over")
		}
		leaver.start()
		w.awaitReady(lease / 2)
		w.expectNoLapse(w.on()...)
	}
}

func TestLeavingNeverHangs(t *testing.T) {
	w := newCluster(t, 1, 3)
	for _, m := range w.on() {
		if took := m.stop(); took > 20*ms {
			w.fatalf("%s took %v", m.config.Name, took)
		}
	}
	for i := range 3 {
		w = newCluster(t, 1, 3)
		w.isolate(w.machines[i])
		w.machines[i].stop()
	}
	if took := newCluster(t, 1, 1).machines[0].stop(); took > 5*ms {
		t.Errorf("a cluster of one took %v", took)
	}
}

func TestForget(t *testing.T) {
	w := newCluster(t, 1, 6)
	m := w.machines
	refuses := func(by *machine, node ids.Node, code api.Code) {
		t.Helper()
		if err := by.do(Forget{Node: node}); !errors.Is(err, code) {
			w.fatalf("got %v, want %v", err, code)
		}
	}
	refuses(m[0], m[1].config.Node, api.ErrRefused)
	refuses(m[0], 12345, api.ErrInvalid)

	m[4].stop()
	m[5].must(Forget{Node: m[4].config.Node})
	w.awaitVoters(0, m[5], m[0], m[1], m[2], m[3])
	// Each in turn gives up its vote and goes, the leader and then the sole voter included.
	for _, voters := range []int{3, 3, 1, 1} {
		leaver := w.leader()
		leaver.must(Forget{Node: leaver.config.Node})
		leaver.stop()
		w.run(2 * lease)
		w.expectNoLapse(w.on()...)
		if got := w.leader().View().Voters; len(got) != voters {
			w.fatalf("the voters are %v, want %d", got, voters)
		}
	}
	refuses(w.leader(), w.leader().config.Node, api.ErrRefused)
}

func (m *machine) recover(floor ids.Epoch) (err error) {
	m.call(m.Roster, func() { err = m.Recover(m.clock(), floor) })
	return err
}

func TestRecovery(t *testing.T) {
	for _, survivor := range []int{2, 3} {
		w := newCluster(t, 1, 4)
		m := w.machines
		if err := m[survivor].recover(0); !errors.Is(err, api.ErrRefused) {
			w.fatalf("recovery of a healthy cluster: %v", err)
		}
		booking, hold := m[0].reservation(1), m[0].reservation(2)
		booking.Booking, hold.TTL = true, 10*time.Second
		m[0].must(booking)
		m[0].must(hold)
		w.run(lease)
		old := *m[0].View()
		w.isolate(m[0], m[1])
		w.run(2 * lease)

		const floor = 1 << 20
		if err := m[survivor].recover(floor); err != nil {
			w.fatalf("%v", err)
		}
		if took := w.awaitReady(11*time.Second, m[2], m[3]); took < hold.TTL*99/100 {
			w.fatalf("the longest ttl was not waited out: %v", took)
		}
		v := m[3].View()
		if v.Cluster == old.Cluster || v.Epoch <= floor || v.Version <= old.Version || len(v.Reservations) != 1 || v.Reservations[booking.ID] == nil {
			w.fatalf("recovered to %+v", v)
		}
		// The old majority was alive after all.
		w.heal()
		w.awaitReady(2 * lease)
		if m[0].View().Cluster != v.Cluster {
			w.fatalf("the old majority was not caught")
		}
	}
}

func TestRecoveryWithoutStateNeedsAFloor(t *testing.T) {
	w := newCluster(t, 1, 2)
	m := w.machines[1]
	w.machines[0].crash()
	m.crash()
	m.start()
	if err := m.recover(0); !errors.Is(err, api.ErrRefused) {
		w.fatalf("with no floor: %v", err)
	}
	if err := m.recover(ids.MaxEpoch); !errors.Is(err, api.ErrInvalid) {
		w.fatalf("with an absurd floor: %v", err)
	}
	if err := m.recover(50); err != nil {
		w.fatalf("%v", err)
	}
	w.run(10 * ms)
	m.crash()
	m.start()
	if took := w.awaitReady(2 * lease); took < lease*99/100 {
		w.fatalf("a restart cut the wait to %v", took)
	}
}

func TestOneOfTwoClustersYields(t *testing.T) {
	w := newWorld(t, 1)
	w.severalClusters = true
	for range 6 {
		w.add(3)
	}
	winners, losers := w.machines[:3], w.machines[3:]
	w.isolate(winners...)
	for _, m := range w.machines {
		m.start()
	}
	w.awaitReady(lease, winners...)
	w.awaitReady(lease, losers...)
	if winners[0].cluster() > losers[0].cluster() {
		winners, losers = losers, winners
	}
	// One link is enough to stop them all.
	delete(w.cut, [2]*machine{winners[2], losers[2]})
	delete(w.cut, [2]*machine{losers[2], winners[2]})
	w.run(lease / 2)
	for range 2 {
		for _, m := range losers {
			if m.ready() || !m.Halted() || !strings.Contains(m.Reason(), "another cluster") {
				w.fatalf("%s carries on", m.config.Name)
			}
		}
		if !winners[2].warns("another cluster") || !losers[2].warns("another cluster") {
			w.fatalf("the meeting goes unreported")
		}
		w.run(time.Minute)
	}
	w.expectNoLapse(winners...)
	for _, m := range winners {
		m.crash()
	}
	w.awaitReady(3 * conflictLife)
}

func TestTwinIsKeptOut(t *testing.T) {
	for _, size := range []int{1, 3, 4} {
		for i := range size {
			for _, direct := range []bool{true, false} {
				w := newCluster(t, 1, size)
				original, leader := w.machines[i], w.leader()
				if size == 1 && !direct {
					continue
				}
				term, epoch := leader.lead.term, leader.View().Epoch
				copied := w.add(size, func(c *Config) { *c = original.config })
				if copied.stored = maps.Clone(original.stored); !direct {
					w.sever(original, copied)
				}
				copied.start()
				w.run(3 * lease)
				if !copied.Halted() || !strings.Contains(copied.Reason(), "disk image") {
					w.fatalf("the twin of m%d is not caught (direct: %v)", i, direct)
				}
				if leader.lead == nil || leader.lead.term != term || leader.View().Epoch != epoch {
					w.fatalf("the twin disturbed the cluster")
				}
				w.expectNoLapse(w.others(copied)...)
				// Though it is now the younger, the original does not yield to a known twin.
				original.crash()
				original.start()
				w.awaitReady(2*lease, w.others(copied)...)
			}
		}
	}
}
