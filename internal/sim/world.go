// Package sim runs whole peers, the production engine unchanged, on a fake
// clock, network and disk. A seed picks the cluster, the work and the faults,
// and replays them exactly. A checker outside the peers watches the promises.
package sim

import (
	"container/heap"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"time"

	"github.com/peer/peer/wire"
)

// World is one simulated LAN.
type World struct {
	// Log, if set, gets a line for each fault, grant and release.
	Log io.Writer

	rand     *rand.Rand
	now      time.Duration // true time, which no peer sees
	events   eventHeap
	serial   uint64
	key      wire.Key
	machines []*Machine
	net      network
	checker  checker
	reached  map[Situation]bool
	digest   hash.Hash32
	failure  error
}

// NewWorld returns an empty LAN with a good network.
func NewWorld(seed uint64) *World {
	w := &World{rand: rand.New(rand.NewPCG(seed, 1)), reached: map[Situation]bool{}, digest: crc32.New(crc32.MakeTable(crc32.Castagnoli))}
	w.fill(w.key[:])
	w.net = network{delay: 100 * time.Microsecond, cuts: map[path]int{}, clogs: map[path]time.Duration{}}
	w.checker = newChecker(w)
	return w
}

// Now is the true time since the start.
func (w *World) Now() time.Duration { return w.now }

// Err is the first broken promise.
func (w *World) Err() error { return w.failure }

// Digest sums up every packet and when it was sent. Equal runs have equal digests.
func (w *World) Digest() uint32 { return w.digest.Sum32() }

// After runs do once d has passed.
func (w *World) After(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.events, &event{at: w.now + max(d, 0), serial: w.serial, do: do})
}

// Run lets d pass.
func (w *World) Run(d time.Duration) { w.RunUntil(d, func() bool { return false }) }

// RunUntil lets time pass until done, for at most limit. It reports whether done came true.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.failure == nil && !done() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return done()
		}
		e := heap.Pop(&w.events).(*event)
		w.now = e.at
		e.do()
	}
	return w.failure == nil
}

// Require fails the run unless done comes true within limit.
func (w *World) Require(limit time.Duration, what string, done func() bool) {
	if !w.RunUntil(limit, done) {
		w.failf("%s: not within %v%s", what, limit, w.describe())
	}
}

func (w *World) describe() (text string) {
	for _, m := range w.machines {
		if m.engine == nil {
			text += fmt.Sprintf("\n  %s: down", m.Name)
			continue
		}
		s := m.Status()
		text += fmt.Sprintf("\n  %s: epoch %d, %d members, %d absent, leader %q %s", m.Name, s.Epoch, len(s.Members), len(s.Absent), s.RosterLeader, s.Reason)
		for _, c := range m.clients {
			text += "\n    " + c.String()
		}
	}
	return text
}

func (w *World) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *World) logf(format string, args ...any) {
	if w.Log != nil {
		_, _ = fmt.Fprintf(w.Log, "%12.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *World) fill(b []byte) {
	for i := range b {
		b[i] = byte(w.rand.Uint32())
	}
}

func (w *World) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

func (w *World) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func pick[T any](w *World, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

type event struct {
	at     time.Duration
	serial uint64
	do     func()
}

type eventHeap []*event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}
func (h *eventHeap) Push(e any) { *h = append(*h, e.(*event)) }
func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
