package mutextest

import (
	"fmt"
	"testing"

	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// workload is a cluster with no checks and no encoding, so that time and
// allocations are the algorithm's own. Each client releases and asks again.
type workload struct {
	members []*client
	events  []event
	next    int // of events
	names   []string

	clock         ids.Stamp
	sent, entries int
}

// event is a message, or with no sender the end of a hold.
type event struct {
	from, to ids.Member
	message  mutex.Message
}

type client struct {
	*workload
	id        ids.Member
	algorithm mutex.Algorithm
	request   mutex.Request
}

func (c *client) Send(to ids.Member, m mutex.Message) {
	c.sent++
	c.events = append(c.events, event{c.id, to, m})
}

func (c *client) Granted(string, mutex.Ticket) { c.events = append(c.events, event{to: c.id}) }
func (c *client) Denied(string, mutex.Ticket)  {}

func (c *client) ask() {
	c.clock++
	c.request = mutex.Request{Name: c.names[c.entries%len(c.names)], Ticket: c.request.Ticket + 1, Time: c.clock, Mode: ids.Exclusive}
	c.algorithm.Acquire(c.request)
}

func newWorkload(build Build, members, clients, names int) *workload {
	w := &workload{}
	for i := range names {
		w.names = append(w.names, fmt.Sprint("name", i))
	}
	group := mutex.Group{Coordinator: ids.Member(members), Members: fifonet.Members(members)}
	for _, group.Self = range group.Members {
		c := &client{workload: w, id: group.Self}
		c.algorithm = build(group, c)
		c.algorithm.Open()
		w.members = append(w.members, c)
	}
	for _, c := range w.members[:clients] {
		c.ask()
	}
	w.run(2*names + 10*members)
	w.sent = 0
	return w
}

func (w *workload) run(entries int) {
	for end := w.entries + entries; w.entries < end; {
		e := w.events[w.next]
		if w.next++; 2*w.next >= len(w.events) {
			w.events, w.next = w.events[:copy(w.events, w.events[w.next:])], 0
		}
		c := w.members[e.to-1]
		if e.from != 0 {
			c.algorithm.Receive(e.from, e.message)
			continue
		}
		w.entries++
		c.algorithm.Release(c.request)
		c.ask()
	}
}

// freshNames is more than any cache holds.
const freshNames = 20_000

// Benchmark reports the time that all members together spend on an entry, and its messages.
func Benchmark(b *testing.B, build Build) {
	for _, members := range []int{3, 10, 100} {
		for _, load := range []struct {
			name           string
			clients, names int
		}{{"reentry", 1, 1}, {"fresh", 1, freshNames}, {"contended", members, 1}} {
			b.Run(fmt.Sprintf("%s/members=%d", load.name, members), func(b *testing.B) {
				w := newWorkload(build, members, load.clients, load.names)
				b.ReportAllocs()
				for b.Loop() {
					w.run(1)
				}
				b.ReportMetric(float64(w.sent)/float64(b.N), "msgs/entry")
			})
		}
	}
}

func neverAllocates(t *testing.T, build Build) {
	for _, w := range []*workload{newWorkload(build, 3, 1, 1), newWorkload(build, 12, 12, 1), newWorkload(build, 3, 1, freshNames)} {
		if allocs := testing.AllocsPerRun(1000, func() { w.run(1) }); allocs > 0 {
			t.Errorf("%v allocations an entry on %d names", allocs, len(w.names))
		}
	}
}
