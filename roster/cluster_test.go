package roster

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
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
	m[0].refused(Forget{Node: m[1].config.Node}, api.ErrRefused)
	m[0].refused(Forget{Node: 12345}, api.ErrInvalid)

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
	w.leader().refused(Forget{Node: w.leader().config.Node}, api.ErrRefused)
}
