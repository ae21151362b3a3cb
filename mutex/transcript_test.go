package mutex_test

import (
	"testing"

	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex/mutextest"
)

func TestTranscripts(t *testing.T) {
	for name, build := range map[string]mutextest.Build{"broadcast": broadcast, "central": central} {
		t.Run(name, func(t *testing.T) { mutextest.Transcripts(t, name, build) })
	}
}

func TestTextbookCosts(t *testing.T) {
	for _, n := range []int{2, 3, 5, 30} {
		cost := func(c *mutextest.Cluster, what string, want int, run func()) {
			c.Sent = 0
			run()
			if c.Drain(); c.Sent != want {
				t.Errorf("%s with %d members took %d messages, want %d", what, n, c.Sent, want)
			}
		}
		b, c := mutextest.NewCluster(t, broadcast, n), mutextest.NewCluster(t, central, n)
		cost(b, "a broadcast entry", 2*(n-1), func() { b.Lock(1, "x", ids.Exclusive) })
		cost(b, "a broadcast re-entry", 0, func() { b.Lock(1, "x", ids.Exclusive) })
		cost(b, "a broadcast entry by each", n*2*(n-1), func() {
			for _, member := range fifonet.Members(n) {
				b.Lock(member, "y", ids.Exclusive)
			}
		})
		cost(c, "a central entry", 3, func() { c.Lock(1, "x", ids.Exclusive) })
		cost(c, "the coordinator's entry", 0, func() { c.Lock(ids.Member(n), "x", ids.Exclusive) })
	}
}
