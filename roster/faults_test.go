package roster

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

var (
	seeds     = flag.Uint64("seeds", 40, "how many runs of random faults")
	firstSeed = flag.Uint64("seed", 0, "the first run's seed")
)

func TestRandomFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		runFaults(t, seed)
	}
}

func TestSameSeedGivesTheSameRun(t *testing.T) {
	for seed := range uint64(5) {
		a, b := runFaults(t, seed), runFaults(t, seed)
		if a.order != b.order || a.bytes != b.bytes || !maps.Equal(a.views, b.views) {
			t.Errorf("seed %d gave two different runs", seed)
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func runFaults(t *testing.T, seed uint64) *world {
	w := newWorld(t, seed)
	size := 2 + w.rand.IntN(6)
	expect := 1 + w.rand.IntN(size)
	for i := range size {
		m := w.add(expect, withLease(pick(w.rand, lease, lease, lease/2, 2*lease)))
		if i >= expect {
			m.config.Expect = 0
		}
		m.start()
	}
	w.loss, w.duplication = pick(w.rand, 0, 0.05, 0.3), pick(w.rand, 0, 0.05)
	w.delay = pick(w.rand, w.delay, 5*ms, 40*ms)
	for step := range ids.Stamp(40) {
		w.fault(step)
		w.randomPause(pick(w.rand, 10*ms, 300*ms, 2*lease))
	}

	w.heal()
	w.loss, w.duplication, w.delay = 0, 0, ms
	for _, m := range w.machines {
		if m.Roster != nil && m.me.leaving {
			m.crash()
		}
		if m.fsync = ms; m.Roster == nil {
			m.start()
		}
	}
	w.run(5 * lease)
	w.awaitReady(20 * time.Second)
	for _, m := range w.machines {
		m.must(NewEpoch{})
	}
	w.await("settled set of voters", 5*time.Second, func() bool {
		seats := w.leader().state.seats
		return len(seats)%2 == 1 && len(seats.with(voter)) == len(seats)
	})
	return w
}

func (w *world) fault(step ids.Stamp) {
	m, other := pick(w.rand, w.machines...), pick(w.rand, w.machines...)
	if leads := slices.IndexFunc(w.on(), func(m *machine) bool { return m.lead != nil }); leads >= 0 && w.rand.IntN(3) == 0 {
		m = w.on()[leads]
	}
	if m.Roster == nil {
		m.start()
		return
	}
	switch w.rand.IntN(14) {
	case 0:
		m.crash()
	case 1:
		m.crash()
		m.start()
	case 2:
		w.isolate(m, other)
	case 3:
		w.sever(m, other)
	case 4:
		w.cut[[2]*machine{other, m}] = true
	case 5, 6, 7:
		w.heal()
		for _, m := range w.machines {
			if m.Roster == nil {
				m.start()
			}
		}
	case 8:
		m.fsync = pick(w.rand, ms, 30*ms, lease)
	case 9:
		r := m.Roster
		m.call(r, func() { m.Leave(m.clock()) })
		w.after(maxLeaveTime+10*ms, func() {
			if m.Roster == r && !m.Left() {
				w.fatalf("a leave hangs")
			} else if m.Roster == r {
				m.crash()
			}
		})
	case 10:
		m.submit(Forget{Node: pick(w.rand, m, other).config.Node})
	case 11:
		c := m.reservation(step)
		c.TTL, c.Note = 3*lease, strings.Repeat("x", w.rand.IntN(api.MaxText))
		m.submit(c)
	case 12:
		// Enough to compact the log, so that those who miss it need a snapshot.
		for range 3 {
			m.submit(Break{By: strings.Repeat("x", compactBytes/2)})
		}
	case 13:
		m.submit(SetPolicy{Pattern: fmt.Sprint(step)})
	}
}
