package mutex_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/mutex/mutextest"
)

// held returns a hold that nobody stands in the way of.
func held(c *mutextest.Cluster, member ids.Member, name string, mode ids.Mode) *mutextest.Claim {
	claim := c.Lock(member, name, mode)
	c.Settle()
	c.Expect(mutextest.Held, claim)
	return claim
}

func TestOKForAnAbandonedRequestIsDiscarded(t *testing.T) {
	c := mutextest.NewCluster(t, broadcast, 2)
	first := c.Lock(1, "x", ids.Exclusive)
	c.Advance(2, 10)
	rival := c.Lock(2, "x", ids.Exclusive)
	c.End(first)
	c.Advance(1, 20)
	second := c.Lock(1, "x", ids.Exclusive)
	c.Deliver(1, 2) // 2 gives way to the first request, and not to the second
	c.Deliver(2, 1)
	c.Expect(mutextest.Waiting, second)
	c.Settle()
	c.Expect(mutextest.Held, rival)
}

func TestSharedOKLowersOwnPermission(t *testing.T) {
	c := mutextest.NewCluster(t, broadcast, 2)
	c.End(held(c, 1, "x", ids.Exclusive))
	held(c, 2, "x", ids.Shared)

	reader := c.Lock(1, "x", ids.Shared)
	c.Expect(mutextest.Held, reader) // with no message delivered
	c.End(reader)
	writer := c.Lock(1, "x", ids.Exclusive)
	c.Settle()
	c.Expect(mutextest.Waiting, writer)
}

func TestOKInAConflictingModeDropsOwnPermission(t *testing.T) {
	for _, mode := range []ids.Mode{ids.Exclusive, ids.SlotsMode(2)} {
		c := mutextest.NewCluster(t, broadcast, 2)
		c.End(held(c, 1, "x", ids.Shared))
		held(c, 2, "x", mode)
		again := c.Lock(1, "x", ids.Shared)
		c.Settle()
		c.Expect(mutextest.Waiting, again)
	}
}

func TestWaiterThatYieldsAsksAgainWithItsOriginalTime(t *testing.T) {
	c := mutextest.NewCluster(t, broadcast, 3)
	c.End(held(c, 2, "x", ids.Exclusive))
	holder := held(c, 3, "x", ids.Exclusive) // 2 still has 1's permission

	earlier := c.Lock(1, "x", ids.Exclusive)
	c.Advance(1, 20)
	later := c.Lock(1, "x", ids.Exclusive)
	c.Advance(2, 10)
	yielder := c.Lock(2, "x", ids.Exclusive)
	want := []*mutextest.Claim{holder, earlier, yielder, later}
	if got := c.Drain(); !slices.Equal(got, want) {
		t.Errorf("served %v, want %v", got, want)
	}
}

func TestDeferredRequestsAreAnsweredBeforeALocalGrant(t *testing.T) {
	t.Run("release", func(t *testing.T) {
		c := mutextest.NewCluster(t, broadcast, 2)
		holder := held(c, 1, "x", ids.Exclusive)
		remote := c.Lock(2, "x", ids.Exclusive)
		c.Settle()
		local := c.Lock(1, "x", ids.Exclusive)
		c.End(holder)
		c.Settle()
		c.Expect(mutextest.Held, remote)
		c.Expect(mutextest.Waiting, local)
	})
	t.Run("cancel", func(t *testing.T) {
		c := mutextest.NewCluster(t, broadcast, 3)
		held(c, 3, "x", ids.Shared)
		writer := c.Lock(1, "x", ids.Exclusive)
		c.Settle()
		reader := c.Lock(2, "x", ids.Shared)
		c.Settle()
		c.Expect(mutextest.Waiting, reader)
		c.End(writer)
		c.Settle()
		c.Expect(mutextest.Held, reader)
	})
	t.Run("failed try", func(t *testing.T) {
		c := mutextest.NewCluster(t, broadcast, 3)
		held(c, 3, "x", ids.Shared)
		try := c.Try(1, "x", ids.Exclusive)
		reader := c.Lock(2, "x", ids.Shared)
		c.Deliver(2, 1)
		c.Settle()
		c.Expect(mutextest.Denied, try)
		c.Expect(mutextest.Held, reader)
	})
}

func TestOnlyIdleNamesLeaveTheBoundedCache(t *testing.T) {
	c := mutextest.NewCluster(t, broadcast, 2)
	held(c, 1, "held", ids.Exclusive)
	c.End(held(c, 1, "forgotten", ids.Exclusive))
	for i := range mutex.MaxIdleNames + 100 {
		c.End(held(c, 1, fmt.Sprint(i), ids.Exclusive))
		if i%1000 == 0 {
			c.End(held(c, 1, "popular", ids.Exclusive))
		}
	}
	for member, want := range map[ids.Member]int{1: mutex.MaxIdleNames + 1, 2: 0} {
		if known := c.Algorithm(member).(*mutex.Broadcast).Known(); known != want {
			t.Errorf("member %d keeps %d names, want %d", member, known, want)
		}
	}
	c.Expect(mutextest.Held, c.Lock(1, "popular", ids.Exclusive))
	forgotten, rival := c.Lock(1, "forgotten", ids.Exclusive), c.Lock(2, "held", ids.Exclusive)
	c.Expect(mutextest.Waiting, forgotten)
	c.Settle()
	c.Expect(mutextest.Held, forgotten)
	c.Expect(mutextest.Waiting, rival)
}
