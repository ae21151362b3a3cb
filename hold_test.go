package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/local"
)

// The tests that move the clock are not parallel, since it is the whole process's.

const scriptedLease = 100 * time.Minute

// script is a peer whose every word the test gives.
type script struct {
	local.Session
	until  atomic.Int64
	claims chan *scriptedClaim
}

type scriptedClaim struct {
	local.Listener
	local.Claim
	released atomic.Bool
}

func (c *scriptedClaim) Release(clock.Instant) { c.released.Store(true) }

type scriptedBackend struct {
	local.Backend
	script *script
}

func (b scriptedBackend) Session(context.Context) (local.Session, error) { return b.script, nil }

func (*script) Terms() local.Terms         { return local.Terms{Lease: scriptedLease} }
func (*script) Silent(clock.Instant) error { return nil }
func (s *script) Until() clock.Instant     { return clock.Instant(s.until.Load()) }
func (s *script) renew()                   { s.until.Store(int64(in(scriptedLease))) }

func (s *script) Claim(_ clock.Instant, _ *local.Request, l local.Listener) (local.Claim, error) {
	c := &scriptedClaim{Listener: l}
	s.claims <- c
	return c, nil
}

func in(d time.Duration) clock.Instant { return clock.Now().Add(d) }

func scriptedLock(t *testing.T, options ...Option) (*script, pending) {
	t.Helper()
	s := &script{claims: make(chan *scriptedClaim, 1)}
	c, ctx := &Client{backend: scriptedBackend{script: s}}, timely(t)
	return s, inBackground(func() (*Hold, error) { return c.Lock(ctx, "a", options...) })
}

func scriptedHold(t *testing.T, options ...Option) (*script, *scriptedClaim, *Hold) {
	t.Helper()
	s, call := scriptedLock(t, options...)
	claim := receive(t, s.claims)
	claim.Granted(api.Grant{Fence: 1, Name: "a", Deadline: in(scriptedLease)})
	h := must(call.result(t))(t)
	t.Cleanup(func() { _ = h.Release() })
	return s, claim, h
}

func wantDeadline(t *testing.T, h *Hold, want time.Duration) {
	t.Helper()
	if got := time.Until(h.Deadline()); got > want+time.Millisecond || got < want-patience {
		t.Errorf("the deadline is in %v, want %v", got, want)
	}
}

func TestTheContextEndsAGraceBeforeTheDeadline(t *testing.T) {
	const ttl = 10 * time.Hour
	for name, c := range map[string]struct {
		options       []Option
		length, grace time.Duration
	}{
		"lease":               {nil, scriptedLease, scriptedLease / 5},
		"lease, short grace":  {[]Option{Grace(5 * time.Minute)}, scriptedLease, 5 * time.Minute},
		"lease, long grace":   {[]Option{Grace(ttl)}, scriptedLease, scriptedLease / 5},
		"ttl not yet written": {[]Option{TTL(ttl), Grace(time.Hour)}, scriptedLease, scriptedLease / 5},
		"ttl":                 {[]Option{TTL(ttl), Grace(time.Hour)}, ttl, time.Hour},
		"ttl, long grace":     {[]Option{TTL(ttl), Grace(ttl)}, ttl, ttl / 2},
	} {
		t.Run(name, func(t *testing.T) {
			_, claim, h := scriptedHold(t, c.options...)
			done := h.Context().Done()
			if c.length == ttl {
				claim.Extended(in(ttl))
			}
			clock.SimulateSuspend(c.length - c.grace - time.Minute)
			check(t, h.Context().Err())
			clock.SimulateSuspend(time.Minute)
			receive(t, done) // with nobody asking
			wantError(t, ended(t, h), ErrLost)
			wantDeadline(t, h, c.grace)
		})
	}
	for ttl, want := range map[time.Duration]time.Duration{5 * time.Second: time.Second, time.Hour: 2 * time.Second} {
		if got := graceWithin(ttl, 0); got != want {
			t.Errorf("the default grace of a ttl of %v is %v, want %v", ttl, got, want)
		}
	}
}

func TestRenewalsKeepAHoldButNeverReviveIt(t *testing.T) {
	s, claim, h := scriptedHold(t)
	child, cancel := context.WithCancel(h.Context())
	defer cancel()
	for range 5 {
		clock.SimulateSuspend(scriptedLease / 2)
		s.renew()
		check(t, h.Context().Err())
	}
	clock.SimulateSuspend(scriptedLease)
	wantError(t, h.Context().Err(), context.Canceled) // at once, with no timer's help
	wantError(t, context.Cause(child), ErrLost)

	s.renew()
	wantError(t, h.Context().Err(), context.Canceled)
	wantDeadline(t, h, scriptedLease)
	wantError(t, h.Release(), ErrLost)
	if !claim.released.Load() {
		t.Error("the lost hold was not given up")
	}
}

func TestRevocationEndsTheContextAndFixesTheDeadline(t *testing.T) {
	s, claim, h := scriptedHold(t)
	claim.Revoked(api.ErrDeposed, in(time.Minute))
	s.renew()
	wantError(t, context.Cause(h.Context()), ErrDeposed)
	wantDeadline(t, h, time.Minute)
	claim.Extended(in(5 * time.Minute))
	wantDeadline(t, h, 5*time.Minute)
	wantError(t, context.Cause(h.Context()), ErrDeposed)
}

func TestALostConnectionEndsAHoldWithNoTTLAtOnce(t *testing.T) {
	_, claim, h := scriptedHold(t)
	claim.Detached(api.ErrNoPeer)
	wantError(t, context.Cause(h.Context()), ErrLost, ErrNoPeer)
	wantDeadline(t, h, scriptedLease)
}

func TestAStaleGrantWaitsForANewerDeadline(t *testing.T) {
	s, call := scriptedLock(t)
	receive(t, s.claims).Granted(api.Grant{Fence: 1, Deadline: in(scriptedLease / 10)})
	call.stillWaits(t)
	s.renew()
	check(t, must(call.result(t))(t).Release())
}

func TestAGrantRevokedBeforeItsHandoverIsAskedForAgain(t *testing.T) {
	s, call := scriptedLock(t)
	first := receive(t, s.claims)
	first.Granted(api.Grant{Fence: 1, Deadline: in(-time.Second)})
	first.Revoked(api.ErrLost, in(0))
	receive(t, s.claims).Granted(api.Grant{Fence: 2, Deadline: in(scriptedLease)})
	if h := must(call.result(t))(t); h.Fence() != 2 || !first.released.Load() {
		t.Errorf("started on token %d; the first was released: %v", h.Fence(), first.released.Load())
	}
}

// freezer stands between clients and a peer. Once frozen it is like a peer that got SIGSTOP.
type freezer struct {
	socket string
	frozen atomic.Bool
}

type freezingWriter struct {
	io.Writer
	frozen *atomic.Bool
}

func (w freezingWriter) Write(b []byte) (int, error) {
	if w.frozen.Load() {
		return len(b), nil
	}
	return w.Writer.Write(b)
}

func newFreezer(t *testing.T, peerSocket string) *freezer {
	t.Helper()
	f := &freezer{socket: filepath.Join(shortDir(t), "socket")}
	listener := must(net.Listen("unix", f.socket))(t)
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(freezingWriter{to, &f.frozen}, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if peer, err := net.Dial("unix", peerSocket); err == nil {
				go pipe(client, peer)
				go pipe(peer, client)
			}
		}
	}()
	return f
}

func TestAStoppedPeerCannotKeepAHoldOrACallAlive(t *testing.T) {
	t.Parallel()
	ctx := timely(t)
	f := newFreezer(t, startCluster(t, 1)[0].config.Socket)
	c := dial(t, f.socket)
	h := must(c.Lock(ctx, "a"))(t)
	f.frozen.Store(true)

	try := inBackground(func() (*Hold, error) { return c.TryLock(ctx, "b") })
	status := inBackground(func() (*Hold, error) { return nil, errorOf(c.Status(ctx)) })
	short, cancel := context.WithTimeout(ctx, steadyLease)
	defer cancel()
	wantError(t, errorOf(c.Lock(short, "c")), context.DeadlineExceeded, ErrNoPeer)
	wantError(t, errorOf(c.Status(short)), context.DeadlineExceeded)
	wantError(t, ended(t, h), ErrLost)
	for _, err := range []error{errorOf(try.result(t)), errorOf(status.result(t))} {
		if !errors.Is(err, ErrNoPeer) || ctx.Err() != nil {
			t.Errorf("got %v; want ErrNoPeer", err)
		}
	}
}

func FuzzTicket(f *testing.F) {
	f.Add((&ticket{node: 1, fence: 2, name: "a", set: []string{"a", "b"}, slot: 3, slotted: true, ttl: 4, grace: 5}).String())
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := parseTicket(text); err != nil {
			wantError(t, err, ErrInvalid)
		} else if second := must(parseTicket(first.String()))(t); !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}

func TestAClientThatHangsUpStopsItsReservedHoldsAtOnce(t *testing.T) {
	ctx := t.Context()
	client := must(Dial(ctx, startCluster(t, 1)[0].config.Socket))(t)
	defer func() { check(t, client.Close()) }()
	h := must(client.Lock(ctx, "a", TTL(time.Hour)))(t)
	(*listener)(h).Extended(clock.Now().Add(time.Hour))
	(*listener)(h).Detached(ErrRefused) // as after a frame that it cannot read
	if h.Context().Err() == nil || time.Until(h.Deadline()) > 0 {
		t.Errorf("the hold goes on until %v", h.Deadline())
	}
}
