package peer

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestOpenExplainsABadConfigAndLeavesNothingTaken(t *testing.T) {
	t.Parallel()
	running := startCluster(t, 1)[0].config
	good := loopbackConfig(t, NewKey(), "good", 1)
	for words, spoil := range map[string]func(*Config){
		"key":           func(c *Config) { c.Key = Key{} },
		"expect -1":     func(c *Config) { c.Expect = -1 },
		"lease of 1ms":  func(c *Config) { c.Lease = time.Millisecond },
		"cannot name":   func(c *Config) { c.Name = "a\x1b[0m" },
		"no socket":     func(c *Config) { c.Socket, c.SocketGroup = "", "0" },
		"bytes long":    func(c *Config) { c.Socket += strings.Repeat("x", 200) },
		running.DataDir: func(c *Config) { c.DataDir = running.DataDir },
		running.Socket:  func(c *Config) { c.Socket = running.Socket },
		"port":          func(c *Config) { c.Port = running.Port },
	} {
		config := good
		spoil(&config)
		client, err := Open(timely(t), config)
		if err == nil {
			check(t, client.Close())
		}
		if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v; want one line that says %q", err, words)
		}
	}
	status := must(start(t, good).WaitReady(timely(t)))(t)
	if self := status.Members[0]; !self.Self || self.Address != (&machine{config: good}).address() {
		t.Errorf("the peer lists itself as %+v", self)
	}
}

func TestWithoutAQuorumNothingIsGrantedAndTheCallerIsToldWhy(t *testing.T) {
	t.Parallel()
	ctx := timely(t)
	lonely := start(t, loopbackConfig(t, NewKey(), "lonely", 2))
	var waiters []pending
	stalls := make(chan string, 16)
	for _, way := range ways {
		c := way.connect(t, lonely)
		wantError(t, errorOf(c.TryLock(ctx, "a")), ErrNoQuorum)

		wait, cancel := context.WithCancel(ctx)
		wantError(t, errorOf(c.Lock(wait, "a", OnStall(func(string) { cancel() }))), context.Canceled, ErrNoQuorum)
		cancel()

		wait, cancel = context.WithTimeout(ctx, time.Second)
		status, err := c.WaitReady(wait)
		cancel()
		if wantError(t, err, context.DeadlineExceeded, ErrNoQuorum); status.Ready || status.Reason == "" {
			t.Errorf("the status is %+v", status)
		}

		waiters = append(waiters, inBackground(func() (*Hold, error) {
			return c.Lock(ctx, way.name, OnStall(func(reason string) { stalls <- reason }))
		}))
		if receive(t, stalls) == "" {
			t.Error("the stall has no reason")
		}
	}

	second := loopbackConfig(t, lonely.config.Key, "second", 2)
	second.Join = []string{lonely.address()}
	start(t, second)
	for _, waiter := range waiters {
		must(waiter.result(t))(t)
		if reason := receive(t, stalls); reason != "" {
			t.Errorf("the stall ended with %q", reason)
		}
	}
}

func TestAPeerThatHearsOnlyOtherKeysSaysSo(t *testing.T) {
	t.Parallel()
	lonely := start(t, loopbackConfig(t, NewKey(), "lonely", 2))
	stranger := loopbackConfig(t, NewKey(), "stranger", 2)
	stranger.Join = []string{lonely.address()}
	start(t, stranger)
	eventually(t, "the status blames the key", func() bool {
		status := must(lonely.Status(timely(t)))(t)
		return strings.Contains(status.Reason, "another cluster key") && len(status.Warnings) > 0 && status.Counters.PacketsDropped > 0
	})
}

func TestLeaveStopsThePeer(t *testing.T) {
	t.Parallel()
	ctx, machines := timely(t), startCluster(t, 3)
	leaver := machines[0]
	h := must(leaver.Lock(ctx, "a", TTL(time.Hour)))(t)
	context.AfterFunc(h.Context(), func() { _ = h.Release() })
	check(t, dial(t, leaver.config.Socket).Leave(ctx))
	receive(t, leaver.Done())
	wantError(t, leaver.Err(), ErrLeft)
	wantError(t, ended(t, h), ErrLost)
	wantError(t, errorOf(leaver.Lock(ctx, "a")), ErrNoPeer)
	wantError(t, errorOf(Dial(ctx, leaver.config.Socket)), ErrNoPeer)
	must(machines[1].Lock(ctx, "a"))(t)
}

func TestARestartOfThePeerCostsHoldsWithATTLAndWaitersNothing(t *testing.T) {
	t.Parallel()
	ctx, machines := timely(t), startCluster(t, 3)
	m, other := machines[0], machines[1]
	c := dial(t, m.config.Socket)
	bare := must(c.Lock(ctx, "bare"))(t)
	context.AfterFunc(bare.Context(), func() { _ = bare.Release() })
	lasting := must(c.Lock(ctx, "lasting", TTL(time.Hour)))(t)
	dropped := must(c.Lock(ctx, "dropped", TTL(time.Hour)))(t)
	awaitReserved(t, lasting)
	awaitReserved(t, dropped)
	blocker := must(other.Lock(ctx, "awaited"))(t)
	waiter := inBackground(func() (*Hold, error) { return c.Lock(ctx, "awaited") })
	awaitParties(t, other.Client, "awaited", 1, 1)

	check(t, m.Close())
	wantError(t, ended(t, bare), ErrLost)
	wantError(t, errorOf(c.TryLock(ctx, "b")), ErrNoPeer)
	check(t, dropped.Release())
	before := lasting.Deadline()
	start(t, m.config)

	eventually(t, "the hold is renewed again", func() bool { return lasting.Deadline().Sub(before) > 10*time.Millisecond })
	check(t, context.Cause(lasting.Context()))
	wantError(t, errorOf(other.TryLock(ctx, "lasting")), ErrBusy)
	if holder := must(other.Locks(ctx, "lasting"))(t).Locks[0].Holders[0]; holder.Fence != lasting.Fence() {
		t.Errorf("the token was %d, and the holder is now %+v", lasting.Fence(), holder)
	}
	check(t, errors.Join(lasting.Release(), blocker.Release()))
	must(waiter.result(t))(t)
	must(other.LockAll(ctx, []string{"lasting", "dropped", "bare"}))(t)
}

func TestAHoldLastsWhileAnyOwnerDoes(t *testing.T) {
	t.Parallel()
	ctx, m := timely(t), startCluster(t, 1)[0]
	first, second := dial(t, m.config.Socket), dial(t, m.config.Socket)
	h := must(first.Lock(ctx, "a", Slots(1), TTL(time.Hour)))(t)
	ticket := h.Ticket()
	twin := must(second.Attach(ctx, ticket))(t)
	if _, slotted := twin.Slot(); twin.Fence() != h.Fence() || twin.Name() != "a" || !slotted {
		t.Errorf("attached to %q with token %d", twin.Name(), twin.Fence())
	}
	awaitReserved(t, twin)

	check(t, first.Close())
	successor := inBackground(func() (*Hold, error) { return m.Lock(ctx, "a", Slots(1)) })
	successor.stillWaits(t)
	check(t, twin.Context().Err())
	check(t, second.Close())
	own := must(successor.result(t))(t)

	third := dial(t, m.config.Socket)
	wantError(t, errorOf(third.Attach(ctx, ticket)), ErrLost)
	check(t, must(third.Attach(ctx, own.Ticket()))(t).Release())
	wantError(t, ended(t, own), ErrNotHeld)
	check(t, own.Release())
	must(third.Lock(ctx, "a"))(t)
}

func TestAfterARestartAHoldOutlastsTheOnlyOwnerThatCameBack(t *testing.T) {
	t.Parallel()
	ctx, m := timely(t), startCluster(t, 1, func(c *Config) { c.Lease = 2 * time.Second })[0]
	c := dial(t, m.config.Socket)
	h := must(c.Lock(ctx, "a", TTL(7*time.Second)))(t)
	h.Ticket() // for an owner that is too slow to come back
	awaitReserved(t, h)
	check(t, m.Close())
	before := h.Deadline()
	m = start(t, m.config)
	eventually(t, "the hold is renewed again", func() bool { return h.Deadline().Sub(before) > 10*time.Millisecond })

	check(t, c.Close())
	must(m.Lock(ctx, "a"))(t)
	if early := time.Until(before); early > 0 {
		t.Errorf("the name was handed on %v before the other owner's deadline", early)
	}
}
