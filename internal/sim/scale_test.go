package sim

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

var largest = flag.Int("members", 100, "the largest cluster that BenchmarkScale runs; 1000 takes minutes and gigabytes")

// startTogether starts size machines within a second, of which the first
// founders found the cluster. It returns once all are ready in one view.
func startTogether(t testing.TB, w *World, size, founders int, limit time.Duration) *cluster {
	t.Helper()
	c := &cluster{World: w, t: t}
	for i := range size {
		m := c.Add(0)
		if i < founders {
			m.Expect = founders
		}
		c.After(c.upTo(min(time.Duration(size)*time.Millisecond, time.Second)), m.Start)
		c.m = append(c.m, m)
	}
	c.awaitEpoch(1, limit)
	return c
}

// awaitEpoch waits until all machines are ready in one view of them all, of at
// least that epoch. It looks only now and then, since a look costs size squared.
func (c *cluster) awaitEpoch(least ids.Epoch, limit time.Duration) {
	c.t.Helper()
	ready := func() bool {
		epoch := max(c.m[0].Status().Epoch, least)
		for _, m := range c.m {
			if s := m.Status(); !s.Ready || s.Epoch != epoch || len(s.Members) != len(c.m) {
				return false
			}
		}
		return true
	}
	for end := c.Now() + limit; !ready(); c.pass(time.Millisecond * time.Duration(1+len(c.m)/100)) {
		if c.Now() > end {
			packets, _ := c.Traffic()
			c.t.Fatalf("not ready within %v, after %d packets; the first says: %s", limit, packets, c.m[0].Status().Reason)
		}
	}
}

func TestAHundredStartTogetherWithoutAStorm(t *testing.T) {
	const size, pairs = 100, 100 * 99 / 2
	for _, founders := range []int{3, size} {
		for _, cost := range []time.Duration{0, 50 * time.Microsecond, 100 * time.Microsecond} {
			t.Run(fmt.Sprintf("%d founders, %v a packet", founders, cost), func(t *testing.T) {
				w := NewWorld(1)
				w.ShareProcessor(cost)
				c := startTogether(t, w, size, founders, 10*time.Second)
				ready := c.Now()
				// A broadcast needs every link of its machine.
				c.within(10*time.Second-ready, "a lock is granted", c.m[0].Claim(writer).Holding)
				c.pass(10*time.Second - c.Now())
				packets, _ := c.Traffic()
				t.Logf("ready after %v; %d packets in 10 s", ready, packets)
				// A link needs seven packets, and ten idle seconds two more for each pair.
				if packets > 16*pairs {
					t.Errorf("%d packets for each pair of machines", packets/pairs)
				}
			})
		}
	}
}

// BenchmarkScale reports what each step costs, in packets and simulated time.
// The figures include the renewals that fall within the step.
func BenchmarkScale(b *testing.B) {
	for _, size := range []int{3, 30, 100, 1000} {
		if size <= *largest {
			b.Run(fmt.Sprint(size), func(b *testing.B) {
				for b.Loop() {
					measureScale(b, size)
				}
			})
		}
	}
}

func measureScale(b *testing.B, size int) {
	w, empty := NewWorld(1), liveBytes()
	measure := func(step string, do func()) {
		began := w.Now()
		before, _ := w.Traffic()
		do()
		after, _ := w.Traffic()
		b.ReportMetric(float64(after-before), step+"-packets")
		b.ReportMetric((w.Now()-began).Seconds()*1000, step+"-ms")
		b.ReportMetric(float64(liveBytes()-empty)/1000/float64(size), step+"-kB/member")
	}
	var c *cluster
	measure("form", func() { c = startTogether(b, w, size, size, time.Minute) })
	c.pass(2 * lease)
	measure("idle", func() { c.pass(time.Second) })

	change := func(op api.Op) {
		next := c.m[0].Status().Epoch + 1
		c.m[0].Do(op, func(err error) { c.expect(err == nil, "the policy is set") })
		c.awaitEpoch(next, 10*time.Second)
	}
	for algorithm := range ids.Algorithm(ids.Algorithms) {
		measure("view", func() { change(api.Op{Verb: api.SetPolicy, Name: "*", Algorithm: algorithm}) })
		c.pass(moment)
		measure(algorithm.String(), func() { c.hold(c.m[size/2], api.Spec{Name: algorithm.String()}) })
	}
}
