package daemon

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

var (
	userOne = &api.Caller{UID: 1001, User: "one"}
	userTwo = &api.Caller{UID: 1002, User: "two"}
)

func startAlone(t *testing.T) *Daemon {
	t.Helper()
	return startIn(t, t.TempDir())
}

func startIn(t *testing.T, dataDir string) *Daemon {
	t.Helper()
	d, err := Start(Config{
		Roster:    roster.Config{Name: "alone", Lease: 5 * time.Second, Expect: 1},
		Discovery: discovery.Config{Keys: wire.Keyring{Send: wire.NewKey()}, Interface: "127.0.0.1/32", NoMulticast: true},
		DataDir:   dataDir, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Stop() })
	return d
}

// ear is the client's side of a session with one claim.
type ear struct {
	granted chan api.Grant
	ended   chan error
}

func newEar() ear { return ear{make(chan api.Grant, 1), make(chan error, 2)} }

func (e ear) Granted(g api.Grant)                { e.granted <- g }
func (e ear) Refused(err error)                  { e.ended <- err }
func (e ear) Revoked(err error, _ clock.Instant) { e.ended <- err }
func (e ear) Detached(err error)                 { e.ended <- err }
func (ear) Stalled(string)                       {}
func (ear) Extended(clock.Instant)               {}
func (ear) Renewed(clock.Instant)                {}
func (ear) Flush()                               {}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(30 * time.Second):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func claim(t *testing.T, d *Daemon, caller *api.Caller, spec api.Spec) (local.Batch, ear) {
	t.Helper()
	e := newEar()
	s := d.Connect(caller, e)
	t.Cleanup(s.Close)
	if _, err := s.Claim(clock.Now(), &local.Request{Spec: spec}, e); err != nil {
		t.Fatal(err)
	}
	s.Flush()
	return s, e
}

func TestOneUserCannotJoinAnothersHold(t *testing.T) {
	d := startAlone(t)
	_, holder := claim(t, d, userOne, api.Spec{Name: "a"})
	id := ids.Hold{Node: d.Terms().Node, Fence: receive(t, holder.granted).Fence}
	for _, how := range []local.Joining{local.Attach, local.Resume, local.ResumeShared} {
		if _, err := d.Connect(userTwo, newEar()).Join(id, how, newEar()); !errors.Is(err, api.ErrDenied) {
			t.Errorf("joining in way %d: %v", how, err)
		}
	}
	id.Node++
	if _, err := d.Connect(userOne, newEar()).Join(id, local.Attach, newEar()); !errors.Is(err, api.ErrLost) {
		t.Errorf("joining with another peer's ticket: %v", err)
	}
}

func TestABookingThatItsCallerNeverAcceptedIsUndone(t *testing.T) {
	d := startAlone(t)
	s, booker := claim(t, d, userOne, api.Spec{Name: "a", Book: true})
	receive(t, booker.granted)
	s.Close()
	_, next := claim(t, d, userTwo, api.Spec{Name: "a"})
	receive(t, next.granted)
}

func TestABrokenHoldWaitsForAnOwnerThatHasNotComeBack(t *testing.T) {
	dir := t.TempDir()
	d := startIn(t, dir)
	_, holder := claim(t, d, userOne, api.Spec{Name: "a", TTL: time.Hour, ReserveAtOnce: true})
	id := ids.Hold{Node: d.Terms().Node, Fence: receive(t, holder.granted).Fence}
	// Changes apply in order, so the hold is reserved once a later booking is made.
	_, booker := claim(t, d, userOne, api.Spec{Name: "b", Book: true})
	receive(t, booker.granted)
	go func() {
		_, _ = d.Ask(t.Context(), userOne, local.Query{Topic: local.TopicChange, Op: api.Op{Verb: api.Break, Name: "a"}})
	}()
	if receive(t, holder.ended) == nil {
		t.Fatal("the hold was broken with no cause")
	}
	d.fail(local.ErrClosed)
	receive(t, d.Done())

	d = startIn(t, dir)
	returned := newEar()
	s := d.Connect(userOne, returned)
	if _, err := s.Join(id, local.ResumeShared, returned); err != nil {
		t.Fatal(err)
	}
	if err := receive(t, returned.ended); !errors.Is(err, api.ErrBroken) {
		t.Fatalf("the owner that came back was told %v", err)
	}
	s.Close()
	_, booker = claim(t, d, userOne, api.Spec{Name: "c", Book: true})
	receive(t, booker.granted)
	_, next := claim(t, d, userTwo, api.Spec{Name: "a", Try: true})
	if len(next.granted) > 0 {
		t.Fatal("the name was granted while another owner may be at work")
	}
	if err := receive(t, next.ended); !errors.Is(err, api.ErrBusy) {
		t.Errorf("the next user was told %v", err)
	}
}

func TestAFailedWriteStopsThePeerAndItsHolders(t *testing.T) {
	d := startAlone(t)
	_, holder := claim(t, d, userOne, api.Spec{Name: "a"})
	receive(t, holder.granted)
	if err := d.store.Close(); err != nil {
		t.Fatal(err)
	}
	_, booker := claim(t, d, userOne, api.Spec{Name: "b", Book: true})
	receive(t, d.Done())
	if d.Err() == nil || errors.Is(d.Err(), api.ErrClosed) || len(booker.granted) > 0 {
		t.Fatalf("the peer stopped with %v, after %d bookings", d.Err(), len(booker.granted))
	}
	if err := receive(t, holder.ended); !errors.Is(err, api.ErrNoPeer) || !strings.Contains(err.Error(), d.Err().Error()) {
		t.Errorf("the holder was told %v", err)
	}
}

func TestWatchesAreLimitedAndGivenBack(t *testing.T) {
	d := startAlone(t)
	d.watches.PerUser = 1
	first := func(caller *api.Caller) error {
		for _, err := range d.Watch(t.Context(), caller, api.Filter{}) {
			return err
		}
		return errors.New("the watch yielded nothing")
	}
	for _, err := range d.Watch(t.Context(), userOne, api.Filter{}) {
		if same, other := first(userOne), first(userTwo); err != nil || !errors.Is(same, api.ErrLimit) || other != nil {
			t.Errorf("the first watch: %v; the same user's second: %v; another user's: %v", err, same, other)
		}
		break
	}
	if err := first(userOne); err != nil {
		t.Error(err)
	}
}
