package sim

import (
	"io"
	"runtime/debug"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// run is one seeded story: a cluster forms, works through faults, and is then
// left in peace to show that it still serves everyone.
type run struct {
	*World
	// lease is the longest of the machines' leases, and the unit of all other times.
	lease   time.Duration
	calm    bool
	repairs []func()
	// lostVoter is set once a voter has been wiped or forgotten; a run risks only one.
	lostVoter bool
	// spare is how many machines any set of voters that the run may have can do without.
	spare   int
	cluster string
	// founders are the first voters.
	founders []string
}

// Random plays the story that a seed picks. The world's Err says how it went.
func Random(seed uint64, log io.Writer) (w *World) {
	w = NewWorld(seed)
	w.Log = log
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	r := &run{World: w}
	r.build()
	r.startWork()
	r.startFaults()
	r.census(map[*Machine]api.Status{})
	w.Run(r.leases(8 + w.upToFloat(10)))
	r.heal()
	r.demandProgressOfAMajority()
	r.demandProgress()
	return w
}

func (w *World) upToFloat(limit float64) float64 { return w.rand.Float64() * limit }

func (r *run) leases(n float64) time.Duration { return time.Duration(n * float64(r.lease)) }

func (r *run) build() {
	w := r.World
	size := pick(w, 1, 2, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7)
	r.lease = pick(w, roster.DefaultLease, roster.DefaultLease, 400*time.Millisecond, 100*time.Millisecond)
	expect := size/2 + 1 + w.rand.IntN(size-size/2)
	loneFounder := w.chance(0.15)
	if !loneFounder {
		r.spare = (min(expect, roster.MaxVoters) - 1) / 2
	}
	mixedLeases, drifting := w.chance(0.25), w.chance(0.7)
	for i := range size {
		m := w.Add(expect)
		if loneFounder {
			m.Expect = max(0, 1-i)
		}
		m.onRenewal = func() { r.noteFounders(m) }
		m.Rank, m.Lease = ids.Rank(w.rand.IntN(3)), r.lease
		if mixedLeases && i > 0 {
			m.Lease = max(roster.MinLease, r.leases(0.4+w.upToFloat(0.6)))
		}
		if drifting {
			// The extremes are where the margins are tested.
			m.rate = 1 + pick(w, -0.0049, 0.0049, w.upToFloat(0.0098)-0.0049)
		}
		m.DiskDelay = r.leases(pick(w, 0.001, 0.001, 0.01, 0.05))
		w.After(w.upTo(r.leases(pick(w, 0.01, 0.01, 0.5, 4))), m.Start)
	}
	w.net.delay = pick(w, 20*time.Microsecond, 200*time.Microsecond, r.leases(0.004))
	w.net.jitter = pick(w, 0, w.net.delay, r.leases(0.01))
	w.net.loss = pick(w, 0, 0, 0.01, 0.1, 0.25)
	w.net.duplicate = pick(w, 0, 0.05)
	w.net.late = pick(w, 0, 0.02)
	w.logf("%d machines, expect %d, lone founder %v, lease %v, delay %v+%v, loss %v",
		size, expect, loneFounder, r.lease, w.net.delay, w.net.jitter, w.net.loss)
}
