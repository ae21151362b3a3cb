package peer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestHoldsExcludeAndTokensRise(t *testing.T) {
	eachWay(t, 3, func(t *testing.T, ctx context.Context, clients []*Client) {
		var inside, last atomic.Int64
		var workers sync.WaitGroup
		for _, c := range slices.Repeat(clients, 4) {
			workers.Go(func() {
				for range 50 {
					h, err := c.Lock(ctx, "counter")
					if err != nil {
						t.Error(err)
						return
					}
					if n, before := inside.Add(1), last.Swap(int64(h.Fence())); n != 1 || before >= int64(h.Fence()) {
						t.Errorf("%d holders; token %d follows %d", n, h.Fence(), before)
					}
					inside.Add(-1)
					if err := h.Release(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
	})
}

func TestALongRefusalSparesTheClientsOtherHolds(t *testing.T) {
	eachWay(t, 1, func(t *testing.T, ctx context.Context, clients []*Client) {
		names := make([]string, MaxSet)
		for i := range names {
			names[i] = fmt.Sprintf("%03d%s", i, strings.Repeat("\x01", MaxName-3)) // four times as long when quoted
		}
		h := must(clients[0].LockAll(ctx, names))(t)
		wantError(t, errorOf(clients[0].LockAny(ctx, names, Try())), ErrBusy)
		check(t, h.Release())
	})
}

func TestTheLastReleaseOfAStreakIsSent(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		for i := range 10 {
			for range 100 {
				check(t, must(clients[i%2].Lock(ctx, "a"))(t).Release())
			}
		}
		awaitParties(t, clients[0], "a", 0, 0)
	})
}

func TestTryAndRelease(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		wait, cancel := context.WithCancel(ctx)
		h := must(clients[0].Lock(wait, "a", Note("why"), Program("restic")))(t)
		cancel()
		check(t, h.Context().Err())
		for _, c := range clients {
			wantError(t, errorOf(c.TryLock(ctx, "a")), ErrBusy)
		}
		holder := must(clients[1].Locks(ctx, "a"))(t).Locks[0].Holders[0]
		if holder.Machine != "m0" || holder.PID != os.Getpid() || holder.Program != "restic" || holder.Note != "why" || holder.Fence != h.Fence() {
			t.Errorf("the holder is listed as %+v", holder)
		}

		for range 100 {
			check(t, h.Release())
			check(t, h.Release())
			if cause := ended(t, h); errors.Is(cause, ErrLost) || time.Until(h.Deadline()) > 0 {
				t.Fatalf("after Release, the cause is %v and the deadline %v", cause, h.Deadline())
			}
			h = must(clients[0].TryLock(ctx, "a"))(t)
		}
		check(t, h.Release())
		if holders, _ := parties(t, clients[0], "a"); holders != 0 {
			t.Error("a listing after Release still shows the hold")
		}
	})
}

func TestACancelledWaitLeavesNothingBehind(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		h := must(clients[0].Lock(ctx, "a"))(t)
		wait, cancel := context.WithCancel(ctx)
		waiter := inBackground(func() (*Hold, error) { return clients[1].Lock(wait, "a") })
		awaitParties(t, clients[0], "a", 1, 1)
		cancel()
		err := errorOf(waiter.result(t))
		if wantError(t, err, context.Canceled); errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrNoPeer) {
			t.Errorf("a busy name is reported as %v", err)
		}
		awaitParties(t, clients[0], "a", 1, 0)
		check(t, h.Release())

		// Some of these cancels cross their grant.
		for i := range 300 {
			wait, cancel := context.WithTimeout(ctx, time.Duration(i)*time.Microsecond)
			if h, err := clients[i%2].Lock(wait, "a"); err == nil {
				check(t, h.Release())
			}
			cancel()
		}
		for i := range 20 {
			wait, cancel := context.WithTimeout(ctx, time.Duration(i)*200*time.Microsecond)
			if b, err := clients[i%2].Acquire(wait, "a"); err == nil {
				check(t, clients[i%2].ReleaseBooking(ctx, "a", b.Fence))
			}
			cancel()
		}
		awaitParties(t, clients[0], "a", 0, 0)
		must(clients[0].Lock(ctx, "a"))(t)
	})
}

func TestKindsOfLock(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		a, b := clients[0], clients[1]
		must(a.Lock(ctx, "shared", Shared()))(t)
		must(b.Lock(ctx, "shared", Shared()))(t)
		wantError(t, errorOf(a.TryLock(ctx, "shared")), ErrBusy)

		first, _ := must(a.Lock(ctx, "slots", Slots(2)))(t).Slot()
		second, slotted := must(b.Lock(ctx, "slots", Slots(2)))(t).Slot()
		if first+second != 1 || !slotted {
			t.Errorf("got slots %d and %d", first, second)
		}
		wantError(t, errorOf(a.TryLock(ctx, "slots", Slots(2))), ErrBusy)

		all := must(a.LockAll(ctx, []string{"y", "x"}))(t)
		one := must(b.LockAny(ctx, []string{"x", "y", "z"}))(t)
		if _, slotted := one.Slot(); slotted || !slices.Equal(all.Names(), []string{"y", "x"}) || !slices.Equal(one.Names(), []string{"z"}) {
			t.Errorf("all holds %q and any holds %q", all.Names(), one.Names())
		}
	})
}

func TestBadRequestsAreRefusedInOneLine(t *testing.T) {
	eachWay(t, 1, func(t *testing.T, ctx context.Context, clients []*Client) {
		c := clients[0]
		for words, err := range map[string]error{
			"empty":        errorOf(c.Lock(ctx, "")),
			"bytes long":   errorOf(c.Lock(ctx, strings.Repeat("x", 1<<20))),
			"0 slots":      errorOf(c.Lock(ctx, "a", Slots(0))),
			"ttl of -1s":   errorOf(c.Lock(ctx, "a", TTL(-time.Second))),
			"lease":        errorOf(c.Lock(ctx, "a", TTL(time.Millisecond))),
			"elections":    errorOf(c.Lock(ctx, "a", Value("v"))),
			"booking":      errorOf(c.Lock(ctx, "a", For(time.Hour))),
			"twice":        errorOf(c.LockAll(ctx, []string{"a", "a"})),
			"period":       errorOf(c.Once(ctx, "a", time.Millisecond)),
			"pattern":      errorOf(c.Locks(ctx, "[")),
			"ticket":       errorOf(c.Attach(ctx, "nonsense")),
			"algorithm(9)": c.SetPolicy(ctx, "a", 9),
			"not text":     c.Break(ctx, "\xff", 0),
		} {
			if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v; want one line of ErrInvalid that says %q", err, words)
			}
		}
		check(t, must(c.Lock(ctx, "a", DefaultTTL(time.Millisecond)))(t).Release())
	})
}

func TestAHigherRankTakesOverOnceTheLeaderHasStopped(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		wantError(t, errorOf(clients[0].Leader(ctx, "e")), ErrNoLeader)
		leaders := make(chan *Party, 16)
		watching, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			for leader, err := range clients[0].WatchLeader(watching, "e") {
				if err == nil {
					leaders <- leader
				}
			}
		}()
		if leader := receive(t, leaders); leader != nil {
			t.Fatalf("%+v leads before anyone stood", leader)
		}

		low := must(clients[0].Campaign(ctx, "e", Value("low")))(t)
		if watched, asked := receive(t, leaders), must(clients[1].Leader(ctx, "e"))(t); watched.Value != "low" || asked.Fence != low.Fence() {
			t.Errorf("the leader is watched as %+v and reported as %+v", watched, asked)
		}
		high := inBackground(func() (*Hold, error) { return clients[1].Campaign(ctx, "e", WithRank(9), Value("high")) })
		wantError(t, ended(t, low), ErrDeposed, ErrLost)
		high.stillWaits(t)
		wantError(t, low.Release(), ErrDeposed)
		must(high.result(t))(t)
		for leader := receive(t, leaders); leader == nil || leader.Value != "high"; {
			leader = receive(t, leaders)
		}
	})
}

func TestBookingsOutliveTheirClient(t *testing.T) {
	t.Parallel()
	ctx, machines := timely(t), startCluster(t, 2)
	booker := dial(t, machines[0].config.Socket)
	booking := must(booker.AcquireAny(ctx, []string{"board"}, For(time.Hour)))(t)
	check(t, booker.Close())

	check(t, machines[0].ExtendBooking(ctx, "board", 3*time.Hour))
	holder := must(machines[0].Locks(ctx, "board"))(t).Locks[0].Holders[0]
	if !holder.Booking || holder.Fence != booking.Fence || holder.Left.Duration() < 2*time.Hour {
		t.Errorf("%+v is listed as %+v", booking, holder)
	}
	wantError(t, errorOf(machines[1].TryLock(ctx, "board")), ErrBusy)
	check(t, machines[0].ReleaseBooking(ctx, "board", 0))
	wantError(t, machines[0].ReleaseBooking(ctx, "board", 0), ErrNotHeld)
	must(machines[1].Lock(ctx, "board"))(t)
}

func TestBreakStopsTheHolder(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		h := must(clients[0].Lock(ctx, "a"))(t)
		context.AfterFunc(h.Context(), func() { _ = h.Release() })
		check(t, clients[1].Break(ctx, "a", h.Fence()))
		wantError(t, ended(t, h), ErrBroken, ErrLost)
		must(clients[1].Lock(ctx, "a"))(t)
	})
}

func TestOnceRunsOnceInAPeriod(t *testing.T) {
	eachWay(t, 2, func(t *testing.T, ctx context.Context, clients []*Client) {
		check(t, must(clients[0].Once(ctx, "report", MaxBooking))(t).Release())
		for _, c := range clients {
			wantError(t, errorOf(c.Once(ctx, "report", MaxBooking)), ErrAlreadyRan)
		}
	})
}

func TestPeriodsAreAlignedToTheWallClock(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for after, want := range map[time.Duration]time.Duration{
		0: 0, time.Hour - 1: 0, time.Hour: time.Hour, -1: -time.Hour,
	} {
		if got := must(periodAt(noon.Add(after), time.Hour))(t); int64(got) != noon.Add(want).Unix() {
			t.Errorf("%v after noon is in the period from %v", after, time.Unix(int64(got), 0).UTC())
		}
	}
	wantError(t, errorOf(periodAt(time.Unix(60, 0), time.Hour)), ErrInvalid)
}

func TestPolicies(t *testing.T) {
	eachWay(t, 1, func(t *testing.T, ctx context.Context, clients []*Client) {
		c := clients[0]
		check(t, c.SetPolicy(ctx, "r-*", Ring))
		must(c.Lock(ctx, "r-1"))(t)
		policies, lock := must(c.Policies(ctx))(t), must(c.Locks(ctx, ""))(t).Locks[0]
		if !slices.Equal(policies, []Policy{{Pattern: "r-*", Algorithm: Ring}}) || lock.Algorithm != Ring {
			t.Errorf("with %v, the lock is %+v", policies, lock)
		}
		check(t, c.UnsetPolicy(ctx, "r-*"))
		if policies := must(c.Policies(ctx))(t); policies == nil || len(policies) > 0 {
			t.Errorf("policies are %#v", policies)
		}
	})
}

func TestASlowWatcherDelaysNobodyAndIsToldWhatItMissed(t *testing.T) {
	eachWay(t, 1, func(t *testing.T, ctx context.Context, clients []*Client) {
		c := clients[0]
		var seen []EventType
		for event, err := range c.Watch(ctx, Filter{}) {
			check(t, err)
			if event.Time.IsZero() || (event.Type == EventMissed && event.Missed == 0) {
				t.Fatalf("incomplete event %+v", event)
			}
			if len(seen) == 0 {
				for i := range 10_000 {
					check(t, must(c.Lock(ctx, fmt.Sprint(i)))(t).Release())
				}
			}
			if seen = append(seen, event.Type); len(seen) > 1 && seen[len(seen)-2] == EventMissed {
				break
			}
		}
		if seen[0] != EventState || seen[len(seen)-1] != EventState || !slices.Contains(seen, EventGrant) {
			t.Errorf("saw %d events, from %s to %s", len(seen), seen[0], seen[len(seen)-1])
		}
	})
}

func TestCloseEndsHoldsWaitsAndWatches(t *testing.T) {
	eachWay(t, 3, func(t *testing.T, ctx context.Context, clients []*Client) {
		c, other := clients[0], clients[1]
		h := must(c.Lock(ctx, "a", TTL(time.Hour)))(t)
		awaitReserved(t, h)
		successor := inBackground(func() (*Hold, error) {
			next, err := other.Lock(ctx, "a")
			if h.Context().Err() == nil {
				return nil, errors.New("the name was handed on before the holder's context had ended")
			}
			return next, err
		})
		waiter := inBackground(func() (*Hold, error) { return c.Lock(ctx, "a") })
		awaitParties(t, other, "a", 1, 2)
		check(t, c.Err())

		var last error
		for _, last = range c.Watch(ctx, Filter{}) {
			check(t, c.Close())
		}
		receive(t, c.Done())
		for _, err := range []error{
			last, c.Err(), ended(t, h), errorOf(waiter.result(t)), errorOf(c.Lock(ctx, "b")), errorOf(c.Status(ctx)),
		} {
			wantError(t, err, ErrClosed)
		}
		must(successor.result(t))(t)
	})
}
