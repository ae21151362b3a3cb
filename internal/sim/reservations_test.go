package sim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

const ttl = 10 * time.Second

var (
	lasting = api.Spec{Name: "a", TTL: ttl}
	booking = api.Spec{Name: "a", Book: true, Note: "soak"}
)

func TestAHoldRidesOutACut(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for i, m := range c.m {
			other := c.m[(i+1)%3]
			holder, waiter := c.hold(m, lasting), c.wait(other, writer)
			c.pass(lease)
			heal := c.Isolate(m)
			c.pass(2 * lease)
			c.hold(other, api.Spec{Name: "b"}).Release()
			c.pass(ttl - 3*lease)
			heal()
			c.pass(2 * ttl)
			c.expect(holder.Holding() && holder.Err == nil && waiter.Waiting(), "the holder carries on")
			holder.Release()
			c.within(moment, "the waiter is served", waiter.Holding)
			waiter.Release()
		}
	})
}

func TestADeadHolderCostsItsTTL(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for i, m := range c.m {
			c.hold(m, lasting)
			waiter := c.wait(c.m[(i+1)%3], writer)
			c.pass(lease + c.upTo(lease))
			heal := c.Isolate(m)
			c.within(ttl+100*time.Millisecond, "the waiter is served", waiter.Holding)
			waiter.Release()
			heal()
			c.within(2*lease, "the machine rejoins", c.Settled)
		}
	})
}

func TestAHoldSurvivesARestartOfItsPeer(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for i, m := range c.m {
			holder, waiter := c.hold(m, lasting), c.wait(c.m[(i+1)%3], writer)
			c.pass(lease)
			for _, end := range []func(){m.Kill, m.Stop} {
				end()
				c.within(moment, "the peer ends", func() bool { return !m.Up() })
				c.pass(c.upTo(3 * lease))
				m.Start()
				c.pass(2 * ttl)
				c.expect(holder.Holding() && waiter.Waiting(), "the holder carries on")
			}
			holder.Release()
			c.within(moment, "the waiter is served", waiter.Holding)
			waiter.Release()
		}
	})
}

func TestShortHoldsLeaveTheDiskAlone(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	c.pass(5 * lease)
	before := c.m[0].diskFree
	for i := range 50 {
		holder := c.hold(c.m[i%3], lasting)
		c.pass(moment)
		holder.Release()
	}
	c.pass(lease)
	c.expect(c.m[0].diskFree == before, "nothing was written")
}

func TestABookingOutlivesEverything(t *testing.T) {
	onEachAlgorithm(t, func(t *testing.T, c *cluster) {
		owner := c.hold(c.m[0], booking)
		c.refused(c.m[0], try(booking), api.ErrBusy)
		c.m[0].PowerOff()
		c.pass(3 * lease)
		shown := c.list(c.m[1], "").Locks[0].Holders[0]
		if !shown.Booking || shown.Up || shown.Machine != "m0" || shown.Note != "soak" || shown.Fence != api.Fence(owner.Grant.Fence) {
			t.Errorf("the listing shows %+v", shown)
		}
		c.restartAll(time.Hour)
		waiter := c.wait(c.m[1], writer)
		err := c.do(c.m[1], api.Op{Verb: api.ReleaseBooking, Name: "a"})
		c.expect(errors.Is(err, api.ErrNotHeld) && waiter.Waiting(), "only the owner releases")
		err = c.await(func(done func(error)) { c.m[0].ReleaseBooking("a", 0, done) })
		c.expect(err == nil, "the owner releases")
		c.within(moment, "the waiter is served", waiter.Holding)
	})
}

func TestABookingsTimeStandsStillWhileTheClusterIsDown(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		timed := booking
		timed.For = time.Minute
		c.hold(c.m[0], timed)
		c.pass(30 * time.Second)
		c.must(c.m[0], api.Op{Verb: api.ExtendBooking, Name: "a", For: time.Minute})
		c.restartAll(time.Hour)
		waiter := c.wait(c.m[1], writer)
		c.pass(55 * time.Second)
		c.expect(waiter.Waiting(), "the booking has not ended early")
		c.within(15*time.Second, "the booking ends", waiter.Holding)
	})
}

func TestBreakStopsTheHolderFirst(t *testing.T) {
	onEachAlgorithm(t, func(t *testing.T, c *cluster) {
		for _, spec := range []api.Spec{writer, lasting, booking} {
			holder, waiter := c.hold(c.m[0], spec), c.wait(c.m[2], writer)
			c.pass(lease)
			err := c.do(c.m[1], api.Op{Verb: api.Break, Name: "a", Fence: api.Fence(holder.Grant.Fence) - 1})
			c.expect(errors.Is(err, api.ErrNotHeld) && waiter.Waiting(), "a stale token breaks nothing")
			c.expect(c.await(func(done func(error)) { c.m[1].Break("a", done) }) == nil, "the break succeeds")
			c.within(moment, "the waiter is served", waiter.Holding)
			told := holder.Err
			if spec.Book {
				told = c.do(c.m[0], api.Op{Verb: api.ReleaseBooking, Name: "a"})
			}
			if told == nil || !strings.Contains(told.Error(), "root@m1") {
				t.Errorf("the evicted user was told %v", told)
			}
			waiter.Release()
		}
	})
}

func TestAHoldBrokenWhileItsPeerIsDownEndsOnlyWithItsHolder(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		holder, waiter := c.hold(c.m[0], lasting), c.wait(c.m[2], writer)
		c.pass(lease)
		c.m[0].Kill()
		c.m[1].Break("a", func(error) {})
		c.pass(2 * lease)
		c.m[0].Start()
		c.within(2*lease, "the holder is told", func() bool { return errors.Is(holder.Err, api.ErrBroken) })
		c.pass(lease)
		c.expect(holder.Holding() && waiter.Waiting(), "the waiter waits while the holder is stopping")
		holder.Release()
		c.within(moment, "the waiter is served", waiter.Holding)
	})
}

func TestAFrozenPeerDoesNotReportABookingThatHasEnded(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for _, m := range c.m {
			written := c.m[0].diskFree
			booker := m.Claim(api.Spec{Name: "a", Book: true, For: lease})
			c.within(moment, "the booking is proposed", func() bool { return c.m[0].diskFree != written })
			m.Pause(5 * lease)
			c.pass(4 * lease)
			other := c.hold(c.m[(int(m.Rank)+1)%3], writer)
			c.pass(3 * lease)
			c.expect(!booker.Ended(), "the booker waits behind the new holder")
			other.Release()
			c.within(moment, "the booker is served", func() bool { return booker.Grant.Fence > other.Grant.Fence })
			c.pass(2 * lease)
		}
	})
}

// The holder's clock is as slow as is allowed, and the others' as fast.
func TestASlowClockStillStopsTheHolderFirst(t *testing.T) {
	for _, spec := range []api.Spec{writer, lasting} {
		c := newCluster(t, 1, 3, ids.Broadcast)
		for i, m := range c.m {
			reading := m.Clock()
			m.rate = []float64{0.9951, 1.0049, 1.0049}[i]
			m.booted = c.Now() - time.Duration(float64(reading)/m.rate) - time.Microsecond
		}
		holder, waiter := c.hold(c.m[0], spec), c.wait(c.m[1], writer)
		c.pass(lease)
		c.m[0].onRenewal = func() { c.Isolate(c.m[0]) }
		c.within(ttl+lease, "the waiter is served", waiter.Holding)
		c.expect(!holder.Holding(), "the holder has stopped")
	}
}

func TestAPeriodRunsOnceAndNeverOverlapsTheNext(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		first, second := api.Spec{Name: "a", Period: 100}, api.Spec{Name: "a", Period: 200}
		overrun := c.hold(c.m[0], first)
		c.refused(c.m[1], first, api.ErrAlreadyRan)
		next := []*Client{c.wait(c.m[1], second), c.wait(c.m[2], second)}
		overrun.Release()
		c.within(moment, "one runs and the other leaves", func() bool {
			return count(next, (*Client).Holding) == 1 && count(next, (*Client).Ended) == 1
		})
		c.restartAll(time.Second)
		c.refused(c.m[0], second, api.ErrAlreadyRan)
		c.hold(c.m[0], api.Spec{Name: "a", Period: 300})
	})
}
