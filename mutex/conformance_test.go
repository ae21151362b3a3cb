package mutex_test

import (
	"slices"
	"testing"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/mutex/mutextest"
)

func broadcast(g mutex.Group, h mutex.Host) mutex.Algorithm { return mutex.NewBroadcast(g, h) }
func central(g mutex.Group, h mutex.Host) mutex.Algorithm   { return mutex.NewCentral(g, h) }

func busy(a mutex.Algorithm) int { return a.(interface{ Busy() int }).Busy() }

func TestBroadcastConforms(t *testing.T) {
	mutextest.Conform(t, mutextest.Subject{Build: broadcast, Busy: busy})
}

func TestCentralConforms(t *testing.T) {
	mutextest.Conform(t, mutextest.Subject{Build: central, Busy: busy})
}

func BenchmarkBroadcast(b *testing.B) { mutextest.Benchmark(b, broadcast) }
func BenchmarkCentral(b *testing.B)   { mutextest.Benchmark(b, central) }

func TestWaitersKeepTheirOrderWhenTheCoordinatorDies(t *testing.T) {
	for name, build := range map[string]mutextest.Build{"broadcast": broadcast, "central": central} {
		t.Run(name, func(t *testing.T) {
			c := mutextest.NewCluster(t, build, 5)
			var want []*mutextest.Claim
			for i, member := range []ids.Member{2, 4, 1, 3, 2} {
				c.Advance(member, ids.Stamp(100*i))
				want = append(want, c.Lock(member, "x", ids.Exclusive))
				c.Settle()
			}
			c.ChangeView(1, 1, 2, 3, 4)
			if got := c.Drain(); !slices.Equal(got, want) {
				t.Errorf("served %v, want %v", got, want)
			}
		})
	}
}
