package roster

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/peer/peer/internal/ids"
)

const (
	ms    = time.Millisecond
	lease = DefaultLease
)

// world runs rosters on fake clocks, a fake network and fake disks, and checks
// the safety rules after every call.
type world struct {
	t        testing.TB
	seed     uint64
	rand     *rand.Rand
	now      time.Duration // true time
	events   events
	order    uint64
	machines []*machine
	running  map[ids.Session]*machine

	loss, duplication float64
	delay             time.Duration
	cut               map[[2]*machine]bool
	// intercept sees each message before it is sent, and returns true to swallow it.
	intercept func(from, to *machine, m message, deliver func()) bool
	packets   int
	bytes     int

	// severalClusters lifts the check that only one is founded.
	severalClusters bool
	founded         ids.Cluster
	leases          map[incarnation]*leaseRecord
	views           map[[2]uint64]string
}

type incarnation struct {
	cluster ids.Cluster
	member  ids.Member
}

type leaseRecord struct {
	holder  *machine
	session ids.Session
	lease   Lease
	removed bool
}

type event struct {
	at    time.Duration
	order uint64
	run   func()
}

type events []event

func (e *events) Len() int      { return len(*e) }
func (e *events) Swap(i, j int) { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }
func (e *events) Push(v any)    { *e = append(*e, v.(event)) }

func (e *events) Less(i, j int) bool {
	a, b := (*e)[i], (*e)[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func newWorld(t testing.TB, seed uint64) *world {
	return &world{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 1)), delay: 200 * time.Microsecond,
		running: map[ids.Session]*machine{}, cut: map[[2]*machine]bool{},
		leases: map[incarnation]*leaseRecord{}, views: map[[2]uint64]string{},
	}
}

// newCluster founds a cluster of n machines, ranked in order, and lets it settle.
func newCluster(t testing.TB, seed uint64, n int, options ...func(*Config)) *world {
	t.Helper()
	w := newWorld(t, seed)
	for range n {
		w.add(n, options...).start()
	}
	w.awaitReady(10 * time.Second)
	w.run(time.Second)
	return w
}

func withLease(d time.Duration) func(*Config) { return func(c *Config) { c.Lease = d } }

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	for _, m := range w.machines {
		if m.Roster != nil {
			var seats seating
			if m.state != nil {
				seats = m.state.seats
			}
			w.t.Logf("%s: self %d, version %d, leads %v, seats %v: %s", m.config.Name, m.Self(), m.version(), m.lead != nil, seats, m.Reason())
		}
	}
	w.t.Fatalf("seed %d at %v: %s", w.seed, w.now, fmt.Sprintf(format, args...))
}

func (w *world) add(expect int, options ...func(*Config)) *machine {
	m := &machine{
		w: w, rate: 0.9951 + 0.0098*w.rand.Float64(), stored: map[string][]byte{}, fsync: ms,
		config: Config{
			Node: ids.Node(w.rand.Uint64()), Name: fmt.Sprint("m", len(w.machines)),
			Rank: ids.Rank(-len(w.machines)), Expect: expect, Lease: lease,
		},
	}
	for _, option := range options {
		option(&m.config)
	}
	w.machines = append(w.machines, m)
	return m
}

func (w *world) after(d time.Duration, run func()) {
	w.order++
	heap.Push(&w.events, event{at: w.now + d, order: w.order, run: run})
}

// until runs the world until the condition holds, for at most the limit.
func (w *world) until(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for !done() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return done()
		}
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.run()
	}
	return true
}

func (w *world) run(d time.Duration) { w.until(d, func() bool { return false }) }

func (w *world) await(what string, limit time.Duration, done func() bool) time.Duration {
	w.t.Helper()
	began := w.now
	if !w.until(limit, done) {
		w.fatalf("no %s within %v", what, limit)
	}
	return w.now - began
}

// awaitReady waits until the machines, or else all that are on, have leases in a view of just themselves.
func (w *world) awaitReady(limit time.Duration, machines ...*machine) time.Duration {
	w.t.Helper()
	if machines == nil {
		machines = w.on()
	}
	return w.await("ready cluster", limit, func() bool {
		return !slices.ContainsFunc(machines, func(m *machine) bool { return !m.ready() || len(m.View().Members) != len(machines) })
	})
}

func (w *world) on() []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.Roster == nil })
}

func (w *world) others(not ...*machine) []*machine {
	return slices.DeleteFunc(w.on(), func(m *machine) bool { return slices.Contains(not, m) })
}

func (w *world) leader() *machine {
	w.t.Helper()
	var best *machine
	for _, m := range w.on() {
		if m.lead != nil && (best == nil || m.lead.term > best.lead.term) {
			best = m
		}
	}
	if best == nil {
		w.fatalf("nobody leads")
	}
	return best
}

func (w *world) isolate(side ...*machine) {
	for _, a := range side {
		for _, b := range w.machines {
			if !slices.Contains(side, b) {
				w.sever(a, b)
			}
		}
	}
}

func (w *world) sever(a, b *machine) { w.cut[[2]*machine{a, b}], w.cut[[2]*machine{b, a}] = true, true }
func (w *world) heal()               { clear(w.cut) }

func (w *world) latency() time.Duration {
	return w.delay/2 + time.Duration(w.rand.Int64N(int64(w.delay)))
}

func (w *world) expectNoLapse(machines ...*machine) {
	w.t.Helper()
	for _, m := range machines {
		if m.lapses > 0 || !m.ready() {
			w.fatalf("%s let its lease lapse", m.config.Name)
		}
	}
}
