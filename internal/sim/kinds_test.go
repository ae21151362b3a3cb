package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

var (
	writer = api.Spec{Name: "a"}
	reader = api.Spec{Name: "a", Shared: true}
)

func try(spec api.Spec) api.Spec {
	spec.Try = true
	return spec
}

func TestReadersShareAndYieldToAWriter(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		readers := []*Client{c.hold(c.m[0], reader), c.hold(c.m[0], reader), c.hold(c.m[1], try(reader)), c.hold(c.m[2], reader)}
		c.refused(c.m[1], try(writer), api.ErrBusy)
		w := c.wait(c.m[1], writer)
		late := c.wait(c.m[0], reader)
		for _, r := range readers {
			r.Release()
		}
		c.within(moment, "the writer enters", w.Holding)
		w.Release()
		c.within(moment, "the late reader enters", late.Holding)
	})
}

func TestAWriterThatGivesUpFreesTheReaders(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		c.hold(c.m[0], reader)
		w := c.wait(c.m[1], writer)
		late := c.wait(c.m[0], reader)
		w.Release()
		c.within(moment, "the late reader enters", late.Holding)
	})
}

func TestSlotsFillAndTheFirstToFreeIsTaken(t *testing.T) {
	onEachAlgorithm(t, func(t *testing.T, c *cluster) {
		spec := api.Spec{Name: "a", Slots: 4}
		var holders []*Client
		for i := range spec.Slots {
			holders = append(holders, c.hold(c.m[i%3], spec))
		}
		c.refused(c.m[1], try(spec), api.ErrBusy)
		c.refused(c.m[1], try(writer), api.ErrBusy)
		for _, m := range c.m {
			err := c.refused(m, api.Spec{Name: "a", Slots: 7}, api.ErrSlotsDiffer).Err
			if text := err.Error(); !strings.Contains(text, "4") || !strings.Contains(text, "7") {
				t.Errorf("%q does not name both figures", text)
			}
		}
		waiter := c.wait(c.m[1], spec)
		holders[2].Release()
		c.within(moment, "the waiter gets a slot", waiter.Holding)
		c.expect(waiter.Grant.Slot == holders[2].Grant.Slot, "it is the freed slot")
	})
}

func TestAPoolGivesTheFirstFreeName(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		pool := api.Spec{Kind: api.Any, Set: []string{"a", "c", "b"}}
		c.hold(c.m[0], writer)
		first, second := c.hold(c.m[1], pool), c.hold(c.m[2], try(pool))
		c.expect(first.Grant.Name == "c" && second.Grant.Name == "b", "the pool is taken in its own order")
		c.refused(c.m[0], try(pool), api.ErrBusy)
		waiter := c.wait(c.m[0], pool)
		second.Release()
		c.within(moment, "the waiter is served", waiter.Holding)
		c.expect(waiter.Grant.Name == "b", "it has the freed name")
		first.Release()
		c.pass(moment)
		c.hold(c.m[2], try(api.Spec{Name: "c"}))
	})
}

func TestSetsInOppositeOrdersTakeTurns(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for range 20 {
			ab := c.m[0].Claim(api.Spec{Kind: api.All, Set: []string{"a", "b"}})
			ba := c.m[1].Claim(api.Spec{Kind: api.All, Set: []string{"b", "a"}})
			ab.OnGrant, ba.OnGrant = ab.Release, ba.Release
			c.within(moment, "both are served", func() bool { return ab.Ended() && ba.Ended() })
		}
		c.hold(c.m[0], api.Spec{Name: "b"})
		c.refused(c.m[1], api.Spec{Kind: api.All, Set: []string{"a", "b"}, Try: true}, api.ErrBusy)
		c.pass(moment)
		c.hold(c.m[2], try(writer))
	})
}

func TestATryDoesNotWaitBehindALocalWaiter(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		holder := c.hold(c.m[0], writer)
		waiter := c.wait(c.m[1], reader)
		c.refused(c.m[1], try(reader), api.ErrBusy)
		holder.Release()
		c.within(moment, "the waiter keeps its place", waiter.Holding)
		waiter.Release()
		c.pass(moment)
		plain, tried := c.m[2].Claim(reader), c.m[2].Claim(try(reader))
		c.within(moment, "both readers enter", func() bool { return plain.Holding() && tried.Holding() })
	})
}

func TestWaitersKeepTheirOrderWhenTheCoordinatorDies(t *testing.T) {
	for _, algorithm := range []ids.Algorithm{ids.Broadcast, ids.Central} {
		c := newCluster(t, 1, 4, algorithm)
		holder := c.hold(c.m[0], writer)
		var waiters []*Client
		for _, i := range []int{1, 1, 2, 0, 1, 2} {
			waiters = append(waiters, c.wait(c.m[i], writer))
		}
		c.m[3].PowerOff()
		c.pass(3 * lease)
		c.expect(holder.Holding(), "the holder keeps its hold")
		for _, next := range waiters {
			holder.Release()
			c.within(moment, "the oldest waiter is next", next.Holding)
			holder = next
		}
	}
}

func TestWaitingInALargeViewDoesNotFloodIt(t *testing.T) {
	const members, turns = 20, 400
	c := newCluster(t, 1, members, ids.Central)
	events := c.watch(c.m[0], api.Filter{Messages: true})
	clients := make([]*Client, members)
	for i, m := range c.m {
		clients[i] = m.Claim(writer)
	}
	for range turns {
		c.within(moment, "the next is served", func() bool { return slices.ContainsFunc(clients, (*Client).Holding) })
		i := slices.IndexFunc(clients, (*Client).Holding)
		c.pass(time.Millisecond)
		clients[i].Release()
		clients[i] = c.m[i].Claim(writer)
	}
	clocks := 0
	for _, e := range *events {
		if e.Message != nil && e.Message.Kind == "CLOCK" {
			clocks++
		}
	}
	if clocks == 0 || clocks > turns/2 {
		t.Errorf("one member sent and heard %d clocks in %d turns", clocks, turns)
	}
}

func TestPolicyChangesUnderHoldersAndWaiters(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	holder, waiter := c.hold(c.m[0], writer), c.wait(c.m[1], writer)
	for _, step := range []struct {
		op   api.Op
		want ids.Algorithm
	}{
		{api.Op{Verb: api.SetPolicy, Name: "a", Algorithm: ids.Ring}, ids.Ring},
		{api.Op{Verb: api.SetPolicy, Name: "a*", Algorithm: ids.Central}, ids.Ring},
		{api.Op{Verb: api.SetPolicy, Name: "*", Algorithm: ids.Broadcast}, ids.Ring},
		{api.Op{Verb: api.UnsetPolicy, Name: "a"}, ids.Central},
	} {
		c.must(c.m[2], step.op)
		c.pass(moment)
		c.expect(holder.Holding() && waiter.Waiting(), "nothing changes hands")
		c.expect(c.list(c.m[0], "a").Locks[0].Algorithm == step.want, "the most specific pattern wins")
	}
	holder.Release()
	c.within(moment, "the waiter is served", waiter.Holding)
}
