package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/inspect"
)

func (c *cluster) watch(m *Machine, filter api.Filter) *[]api.Event {
	events := new([]api.Event)
	m.Call(func(e *engine.Engine, now clock.Instant) {
		if _, err := e.Watch(now, filter, func(event inspect.Event) { *events = append(*events, event.Complete()) }); err != nil {
			c.t.Fatal(err)
		}
	})
	c.pass(moment)
	return events
}

func TestAWatchShowsTheStateAndThenEventsInOrder(t *testing.T) {
	onEachAlgorithm(t, func(t *testing.T, c *cluster) {
		holder := c.hold(c.m[0], writer)
		events := c.watch(c.m[2], api.Filter{Pattern: "a"})
		// The release reaches the watcher after the grant that follows from it.
		c.net.clogs[path{c.m[0], c.m[2]}] = c.Now() + moment + moment/10
		waiter := c.wait(c.m[1], writer)
		holder.Release()
		c.hold(c.m[0], api.Spec{Name: "other"})
		c.within(moment, "the waiter is served", waiter.Holding)
		c.pass(moment)
		c.m[1].PowerOff()
		c.pass(2 * lease)

		var got []string
		for _, e := range *events {
			switch {
			case e.Party != nil:
				got = append(got, fmt.Sprint(e.Type, " ", e.Party.Machine))
			case e.Listing != nil:
				got = append(got, fmt.Sprint(e.Type, " ", len(e.Listing.Locks)))
			default:
				got = append(got, fmt.Sprint(e.Type, " ", e.Name))
			}
		}
		if want := []string{"state 1", "release m0", "grant m1", "left m1", "state 0"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAListingNamesWhoDidNotAnswer(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	c.hold(c.m[0], writer)
	c.wait(c.m[2], reader)
	c.wait(c.m[0], writer)
	c.m[1].PowerOff()
	listing := c.list(c.m[2], "")
	lock := listing.Locks[0]
	c.expect(slices.Equal(listing.Unanswered, []string{"m1"}), "the silent member is named")
	c.expect(lock.Holders[0].Machine == "m0" && lock.Waiters[0].Machine == "m2" && lock.Waiters[1].Machine == "m0", "the waiters are in order")
}

func TestAWatchBehindASlowLinkIsToldWhatItMissed(t *testing.T) {
	const cycles = 20000
	c := newCluster(t, 1, 3, ids.Broadcast)
	c.hold(c.m[0], writer).Release()
	events := c.watch(c.m[1], api.Filter{})
	for range cycles {
		client := c.m[0].Claim(writer)
		c.expect(client.Holding(), "the watcher does not slow the lock")
		client.Release()
	}
	c.pass(lease)
	var seen, missed uint64
	for _, e := range *events {
		if missed += e.Missed; e.Party != nil {
			seen++
		}
	}
	if missed == 0 || seen+missed != 2*cycles || (*events)[len(*events)-1].Type != api.EventState {
		t.Errorf("%d events were seen and %d missed, of %d", seen, missed, 2*cycles)
	}
}

func TestLargeListingsTakeTurns(t *testing.T) {
	const names, listings = 3000, 20
	c := newCluster(t, 1, 3, ids.Broadcast)
	for i := range names {
		c.m[0].Claim(api.Spec{Name: fmt.Sprint("n", i)})
	}
	c.pass(lease)
	for _, asker := range c.m[:2] {
		shownAt := map[time.Duration]bool{}
		asker.Call(func(e *engine.Engine, now clock.Instant) {
			for range listings {
				e.List(now, api.Filter{}, func(found *inspect.Findings, err error) {
					c.expect(err == nil && len(found.Listing().Locks) == names && !shownAt[c.Now()], "each listing is whole, and has its own turn")
					shownAt[c.Now()] = true
				})
			}
		})
		c.within(3*time.Second, "all are answered", func() bool { return len(shownAt) == listings })
	}
}
