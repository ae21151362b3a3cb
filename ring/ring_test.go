package ring

import (
	"fmt"
	"testing"

	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/transcript"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/mutex/mutextest"
)

func build(g mutex.Group, h mutex.Host) mutex.Algorithm { return New(g, h) }

func busy(a mutex.Algorithm) int {
	r := a.(*Ring)
	return len(r.stations) + len(r.earlyNames) + len(r.earlyMessages)
}

// homedAt returns a name whose home, among members 1 to n, is the given one.
func homedAt(home ids.Member, n int) string {
	r := New(mutex.Group{Self: 1, Members: fifonet.Members(n)}, nil)
	for i := 0; ; i++ {
		if name := fmt.Sprint("x", i); r.home(name) == home {
			return name
		}
	}
}

func TestConforms(t *testing.T) { mutextest.Conform(t, mutextest.Subject{Build: build, Busy: busy}) }

func TestTranscripts(t *testing.T) { mutextest.Transcripts(t, "ring", build) }

func BenchmarkRing(b *testing.B) { mutextest.Benchmark(b, build) }

func TestBusyRingCostsOneMessageAHandover(t *testing.T) {
	for _, n := range []int{2, 3, 5, 30} {
		c := mutextest.NewCluster(t, build, n)
		for _, member := range fifonet.Members(n) {
			c.Lock(member, "printer", ids.Exclusive)
			c.Lock(member, "printer", ids.Exclusive) // a second client, which must not get the same visit
		}
		c.Settle()
		c.Log, c.Sent = &transcript.Log{}, 0
		for handovers := 1; handovers <= 2*n; handovers++ {
			holder := c.Holders()[0]
			c.End(holder)
			c.Lock(holder.Member, "printer", ids.Exclusive)
			c.Settle()
			if next := c.Holders()[0].Member; c.Sent != handovers || int(next) != int(holder.Member)%n+1 {
				t.Fatalf("%d members: handover %d, from %d to %d, came after %d messages", n, handovers, holder.Member, next, c.Sent)
			}
		}
		if n == 3 {
			c.Log.Check(t, "busy")
		}
	}
}

func TestHomeEntersWithoutMessages(t *testing.T) {
	c := mutextest.NewCluster(t, build, 3)
	for _, mode := range []ids.Mode{ids.Exclusive, ids.Exclusive, ids.Shared, ids.Shared} {
		c.Lock(2, homedAt(2, 3), mode)
	}
	if served := c.Drain(); len(served) != 4 || c.Sent != 0 {
		t.Errorf("served %v with %d messages, want all with none", served, c.Sent)
	}
}

func TestTokenLostWithItsHolderIsMintedOnce(t *testing.T) {
	for _, home := range fifonet.Members(4) {
		c, name := mutextest.NewCluster(t, build, 4), homedAt(home, 4)
		c.Lock(2, name, ids.Exclusive)
		c.Settle()
		for _, member := range []ids.Member{1, 3, 4} {
			c.Lock(member, name, ids.Exclusive)
		}
		c.ChangeView(4, 1, 3, 4)
		if served := c.Drain(); len(served) != 3 {
			t.Errorf("home %d: served %v, want the three that are left", home, served)
		}
	}
}

func TestTryIsNotDeniedByAHoldThatHasEnded(t *testing.T) {
	c, name := mutextest.NewCluster(t, build, 3), homedAt(1, 3)
	reader := c.Lock(3, name, ids.Shared)
	c.Settle()
	c.End(reader) // the token counts it until it has passed 2 and reached 3
	try := c.Try(2, name, ids.Exclusive)
	c.Settle()
	c.Expect(mutextest.Held, try)
}

func TestHomesAreSpreadEvenly(t *testing.T) {
	const names = 6000
	for _, n := range []int{2, 3, 4, 10} {
		r, homes := New(mutex.Group{Self: 1, Members: fifonet.Members(n)}, nil), make([]int, n)
		for i := range names {
			homes[r.home(fmt.Sprint("job-", i))-1]++
		}
		for _, count := range homes {
			if count < names/n*8/10 {
				t.Fatalf("names per home: %v", homes)
			}
		}
	}
}
