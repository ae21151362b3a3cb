package sim

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	oneSeed   = flag.Uint64("seed", 0, "replay one seed, and print its story")
)

// maxFailures is how many failing seeds are worth reading.
const maxFailures = 10

func TestSeeds(t *testing.T) {
	if *oneSeed != 0 {
		if err := Random(*oneSeed, os.Stdout).Err(); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // the live heap is tiny
	var taken, failures, grants atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds && failures.Load() < maxFailures; n = taken.Add(1) {
				seed := *firstSeed + n - 1
				w := Random(seed, nil)
				grants.Add(uint64(w.Grants()))
				if err := w.Err(); err != nil {
					failures.Add(1)
					t.Errorf("seed %d: %v\nreplay: go test ./internal/sim -run TestSeeds -seed %d", seed, err, seed)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds, %d grants checked", *seeds, grants.Load())
	if !t.Failed() && grants.Load() < *seeds {
		t.Errorf("only %d grants in %d seeds: the runs prove nothing", grants.Load(), *seeds)
	}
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
