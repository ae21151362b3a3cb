package sim

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	seeds       = flag.Uint64("seeds", 300, "how many seeds to run")
	firstSeed   = flag.Uint64("from", 1, "the first seed")
	oneSeed     = flag.Uint64("seed", 0, "replay one seed, and print its story")
	maxFailures = flag.Uint64("failures", 10, "stop after this many seeds have failed")
)

// tally sums up runs.
type tally struct {
	sync.Mutex
	runs, failures, grants uint64
	simulated              time.Duration
	reached                map[Situation]uint64
}

func (s *tally) add(t *testing.T, seed uint64, w *World) (goOn bool) {
	s.Lock()
	defer s.Unlock()
	s.runs++
	s.grants += uint64(w.Grants())
	s.simulated += w.Now()
	for situation := range w.Reached() {
		s.reached[situation]++
	}
	if err := w.Err(); err != nil {
		s.failures++
		t.Errorf("seed %d: %v\nreplay: go test ./internal/sim -run TestSeeds -seed %[1]d", seed, err)
	}
	if s.runs%1000 == 0 {
		t.Logf("%d of %d seeds, %d failed", s.runs, *seeds, s.failures)
	}
	return s.failures < *maxFailures
}

// checkReach fails if the runs have become too tame to prove anything.
func (s *tally) checkReach(t *testing.T) {
	for _, situation := range []Situation{VoterChange, LeaderChange, ViewChange, Reclaim, Relaying, DriftingDeadline, BareMajority} {
		t.Logf("%s: in %d runs", situation, s.reached[situation])
		if s.runs >= 300 && s.reached[situation] < s.runs/100 {
			t.Errorf("too few runs reach this: %s", situation)
		}
	}
	if s.runs >= 300 && s.grants < 10*s.runs {
		t.Error("the runs make too few grants")
	}
}

func TestSeeds(t *testing.T) {
	if *oneSeed != 0 {
		if err := Random(*oneSeed, os.Stdout).Err(); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny
	sum := tally{reached: map[Situation]uint64{}}
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds; n = taken.Add(1) {
				if seed := *firstSeed + n - 1; !sum.add(t, seed, Random(seed, nil)) {
					return
				}
			}
		})
	}
	workers.Wait()
	sum.checkReach(t)
	t.Logf("total: %d seeds from %d, %d failed; %d grants checked in %v of simulated time",
		sum.runs, *firstSeed, sum.failures, sum.grants, sum.simulated.Round(time.Second))
}

func TestASeedReplaysExactly(t *testing.T) {
	digests := map[uint32]bool{}
	for seed := uint64(1); seed <= 20; seed++ {
		first, second := Random(seed, nil), Random(seed, nil)
		if first.Digest() != second.Digest() || first.Now() != second.Now() {
			t.Errorf("seed %d ran differently the second time", seed)
		}
		digests[first.Digest()] = true
	}
	if len(digests) < 10 {
		t.Errorf("20 seeds gave only %d different runs", len(digests))
	}
}
