package locks

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
	"github.com/peer/peer/roster"
)

// What many tables do together is tested in the simulator. These are the
// corners that it cannot reach, on one table with a hand-driven roster.

const start = clock.Instant(time.Hour)

type bench struct {
	*Table
	view      roster.View
	submitted []roster.Command
	sent      int
	sendErr   error
}

func newBench(members int) *bench {
	b := &bench{view: roster.View{Cluster: 1, Epoch: 1}}
	for i := 1; i <= members; i++ {
		b.view.Members = append(b.view.Members, roster.Member{ID: ids.Member(i), Node: ids.Node(i), Session: ids.Session(i), Rank: ids.Rank(-i)})
	}
	b.Table = New(Config{Node: 1, Lease: time.Second}, b, b)
	b.Sync(start)
	return b
}

func (b *bench) View() *roster.View                               { return &b.view }
func (b *bench) Self() ids.Member                                 { return 1 }
func (b *bench) Reason() string                                   { return "no quorum" }
func (b *bench) Halted() bool                                     { return false }
func (b *bench) Entered(ids.Epoch)                                {}
func (b *bench) TakeTouched() ([]ids.Hold, bool)                  { return nil, false }
func (b *bench) OtherSlots(string, int, func(clock.Instant, int)) {}
func (b *bench) Renewed(clock.Instant)                            {}

func (b *bench) Lease() roster.Lease { return roster.Lease{Sent: start, Until: start.Add(time.Second)} }

func (b *bench) Send(ids.Session, []byte) error {
	b.sent++
	return b.sendErr
}

func (b *bench) Submit(c roster.Command, _ func(clock.Instant, error)) {
	b.submitted = append(b.submitted, c)
}

func (b *bench) askedForAnEpoch() bool {
	return slices.Equal(b.submitted, []roster.Command{roster.NewEpoch{}})
}

type recorder struct{ grant api.Grant }

func (r *recorder) Granted(g api.Grant)        { r.grant = g }
func (*recorder) Stalled(string)               {}
func (*recorder) Refused(error)                {}
func (*recorder) Extended(clock.Instant)       {}
func (*recorder) Revoked(error, clock.Instant) {}

func (b *bench) claim(t testing.TB, name string) *recorder {
	r := new(recorder)
	if _, err := b.Claim(start, &api.Spec{Name: name}, &api.Caller{}, r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheEpochChangesBeforeTheClockOverflows(t *testing.T) {
	b := newBench(1)
	b.lamport += lastTick - 5
	first := b.claim(t, "a")
	if first.grant.Fence.Epoch() != 1 || !b.askedForAnEpoch() {
		t.Fatalf("got %+v, and asked for %v", first.grant, b.submitted)
	}
	second := b.claim(t, "b")
	if second.grant.Fence != 0 {
		t.Fatalf("granted %d with the clock at its end", second.grant.Fence)
	}
	b.view.Epoch++
	b.Sync(start)
	if second.grant.Fence.Epoch() != 2 {
		t.Errorf("got %+v in the next epoch", second.grant)
	}
}

func TestAChannelStopsAtItsFirstLostMessage(t *testing.T) {
	b := newBench(2)
	b.Receive(start, 2, slices.Clone(b.header(entered)))
	b.sent, b.sendErr = 0, errors.New("full")
	b.claim(t, "a")
	b.sendErr = nil
	b.claim(t, "b")
	if b.sent != 1 || !b.askedForAnEpoch() {
		t.Errorf("sent %d messages, and asked for %v", b.sent, b.submitted)
	}
}

func TestOneUsersLimitSparesTheOthers(t *testing.T) {
	b := newBench(2)
	greedy, spec := &api.Caller{UID: 1}, &api.Spec{Name: "a", Slots: api.MaxSlots}
	var last Handle
	for range api.MaxClaimsPerUser / api.MaxSlots {
		var err error
		if last, err = b.Claim(start, spec, greedy, new(recorder)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := b.Claim(start, spec, greedy, new(recorder)); !errors.Is(err, api.ErrLimit) {
		t.Errorf("past the limit: %v", err)
	}
	b.claim(t, "another user's")
	b.Release(start, last)
	if _, err := b.Claim(start, spec, greedy, new(recorder)); err != nil {
		t.Errorf("after a release: %v", err)
	}
}

func TestASecondReleaseSparesTheNextHolder(t *testing.T) {
	b := newBench(1)
	first, _ := b.Claim(start, &api.Spec{Name: "a"}, &api.Caller{}, new(recorder))
	b.Release(start, first)
	holder, waiter := b.claim(t, "a"), b.claim(t, "a")
	b.Release(start, first)
	if holder.grant.Fence == 0 || waiter.grant.Fence != 0 {
		t.Errorf("the holder has %+v and the waiter %+v", holder.grant, waiter.grant)
	}
}

func TestCancelledOnceJobsDoNotPileUpWithoutALease(t *testing.T) {
	b := newBench(1)
	later := start.Add(time.Minute)
	for range 1000 {
		c, err := b.Claim(later, &api.Spec{Name: "a", Period: 1}, &api.Caller{}, new(recorder))
		if err != nil {
			t.Fatal(err)
		}
		b.Release(later, c)
	}
	if len(b.periodic) > 8 {
		t.Errorf("%d ended claims are still listed", len(b.periodic))
	}
}

func FuzzReceive(f *testing.F) {
	b := newBench(3)
	for p := range protocol(ids.Algorithms) {
		m := mutex.Message{Kind: mutex.KindRequest, Name: "a", Mode: ids.Exclusive}
		f.Add(slices.Clone(m.Append(b.header(p), b.lamport)))
	}
	for _, p := range []protocol{bullyProtocol, entered, announced, clockOnly} {
		f.Add(slices.Clone(b.header(p)))
	}
	f.Fuzz(func(t *testing.T, msg []byte) {
		b := newBench(3)
		waiter := b.claim(t, "a")
		b.Receive(start, 2, msg)
		if waiter.grant.Fence != 0 {
			t.Error("granted though one member has not entered the view")
		}
	})
}

func BenchmarkCachedLock(b *testing.B) {
	table, spec, caller, r := newBench(1), &api.Spec{Name: "a"}, &api.Caller{}, new(recorder)
	for b.Loop() {
		c, _ := table.Claim(start, spec, caller, r)
		table.Release(start, c)
	}
}

func BenchmarkViewChangeWith100kHolds(b *testing.B) {
	table := newBench(1)
	for i := range 100_000 {
		table.claim(b, strconv.Itoa(i))
	}
	for b.Loop() {
		table.view.Epoch++
		table.Sync(start)
	}
}
