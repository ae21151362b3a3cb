package roster

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

func (m *machine) reservation(fence ids.Stamp) Reserve {
	return Reserve{Reservation: Reservation{
		ID: ids.Hold{Node: m.config.Node, Fence: fence}, Machine: m.config.Name,
		Keys: []Held{{Key: fmt.Sprint("name-", fence), Mode: ids.Exclusive}},
	}}
}

func (m *machine) hold(fence ids.Stamp, ttl time.Duration) ids.Hold {
	m.w.t.Helper()
	c := m.reservation(fence)
	c.TTL = ttl
	m.must(c)
	return c.ID
}

func (m *machine) book(fence ids.Stamp, length time.Duration) ids.Hold {
	m.w.t.Helper()
	c := m.reservation(fence)
	c.Booking, c.For = true, length
	m.must(c)
	return c.ID
}

func (m *machine) refused(c Command, code api.Code) (text string) {
	m.w.t.Helper()
	err := m.do(c)
	if !errors.Is(err, code) {
		m.w.fatalf("%+v: got %v, want %v", c, err, code)
	}
	return err.Error()
}

func (m *machine) awaitExpiry(id ids.Hold, limit time.Duration) time.Duration {
	m.w.t.Helper()
	return m.w.await("expiry", limit, func() bool { return m.View().Reservations[id] == nil })
}

func TestReservationKeepsEveryField(t *testing.T) {
	w := newCluster(t, 1, 2)
	m := w.machines[1]
	c := m.reservation(9)
	c.TTL, c.Note, c.Value, c.Rank, c.NoPreempt = time.Minute, "note", "value", -3, true
	c.Owner = api.Caller{UID: 1000, User: "ops", PID: 42, Program: "backup", Admin: true}
	m.TakeTouched()
	m.must(c)
	got, want := *m.View().Reservations[c.ID], c.Reservation
	want.Member, want.Since = m.Self(), got.Since
	if !reflect.DeepEqual(got, want) || (m.Uptime(m.clock())-got.Since).Abs() > 10*ms {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if touched, all := m.TakeTouched(); all || !slices.Equal(touched, []ids.Hold{c.ID}) {
		t.Errorf("touched %v, all %v", touched, all)
	}
}

func TestOrphanExpiresOneTTLAfterItsLastRenewal(t *testing.T) {
	const ttl = 10 * time.Second
	for seed := range uint64(24) {
		w := newCluster(t, seed, 4)
		holder := w.machines[seed%4]
		id := holder.hold(1, ttl)
		w.randomPause(lease)
		w.isolate(holder)
		w.others(holder)[2].awaitExpiry(id, ttl+100*ms)
		if left := holder.Lease().Sent.Add(clock.LessDrift(ttl)).Sub(holder.clock()); left > 0 {
			w.fatalf("it expired %v before the holder's deadline", left)
		}
	}
}

func TestReclaim(t *testing.T) {
	w := newCluster(t, 1, 3)
	m, other := w.machines[2], w.machines[0]
	kept, broken, brief := m.hold(1, 10*time.Second), m.hold(2, 10*time.Second), m.hold(3, 2*time.Second)
	m.crash()
	w.run(3 * time.Second)
	other.must(Break{ID: broken, By: "ops"})
	other.refused(Reclaim{IDs: []ids.Hold{kept}}, api.ErrLost)
	m.start()
	w.awaitReady(lease)

	m.refused(Reclaim{IDs: []ids.Hold{brief}}, api.ErrLost)
	if text := m.refused(Reclaim{IDs: []ids.Hold{broken}}, api.ErrBroken); !strings.Contains(text, "ops") {
		t.Errorf("%q does not say who broke it", text)
	}
	epoch := m.View().Epoch
	m.must(Reclaim{IDs: []ids.Hold{brief, kept, broken}})
	w.run(time.Minute)
	if v := m.View(); v.Epoch != epoch+1 || len(v.Reservations) != 1 || v.Reservations[kept].Member != m.Self() {
		t.Errorf("after the reclaim: %+v", v)
	}
}

func TestExpelledMemberCannotReserve(t *testing.T) {
	w := newCluster(t, 1, 3)
	m, leader := w.machines[2], w.leader()
	late := m.reservation(1)
	late.TTL = time.Minute
	w.isolate(m)
	id := m.submit(late)
	for _, voter := range w.machines {
		voter.fsync = lease / 2
	}
	w.await("proposed expulsion", 2*lease, func() bool { return leader.raft.Commit < leader.raft.log.last })
	w.heal()
	w.run(5 * lease)
	if !errors.Is(m.outcomes[id], api.ErrNoQuorum) || len(leader.View().Reservations) > 0 {
		w.fatalf("outcome %v, reservations %v", m.outcomes[id], leader.View().Reservations)
	}
}

func TestBookingStandsStillWhileTheClusterIsDown(t *testing.T) {
	w := newCluster(t, 1, 3)
	m := w.machines[2]
	id, open := m.book(1, time.Minute), m.book(2, 0)
	m.must(Extend{ID: id, For: time.Second})
	m.must(Extend{ID: open, For: time.Second})
	w.run(15 * time.Second)
	w.leader().crash()
	w.run(20 * time.Second)
	for _, m := range w.on() {
		m.crash()
	}
	w.run(time.Hour)
	for _, m := range w.machines {
		m.start()
	}
	w.awaitReady(2 * lease)
	if took := m.awaitExpiry(id, 25*time.Second+checkpointEvery); took < 25*time.Second-2*lease {
		w.fatalf("it ended early, after %v", took)
	}
	saves := m.saves
	w.run(time.Minute)
	if m.View().Reservations[open] == nil || m.saves > saves+1 {
		w.fatalf("an open booking ended, or kept the disk busy")
	}
	m.refused(Extend{ID: id}, api.ErrNotHeld)
	m.must(Unreserve{ID: open})
	m.must(Unreserve{ID: open})
}

func TestExtendLengthens(t *testing.T) {
	w := newCluster(t, 1, 1)
	m := w.machines[0]
	m.rate = 1
	w.run(lease)
	id := m.book(1, time.Second)
	m.must(Extend{ID: id, For: time.Minute})
	if took := m.awaitExpiry(id, time.Minute+10*ms); took < time.Minute-10*ms {
		w.fatalf("it ended after %v", took)
	}
}

func TestPoliciesAndMarks(t *testing.T) {
	w := newCluster(t, 1, 2)
	m := w.machines[1]
	epoch := m.View().Epoch
	m.must(SetPolicy{Pattern: "b*", Algorithm: ids.Ring})
	before := m.View().Policies
	m.must(SetPolicy{Pattern: "b*", Algorithm: ids.Central})
	m.must(SetPolicy{Pattern: "a*", Algorithm: ids.Ring})
	m.must(SetPolicy{Pattern: "c*"})
	m.must(UnsetPolicy{Pattern: "c*"})
	m.refused(UnsetPolicy{Pattern: "c*"}, api.ErrInvalid)
	m.refused(SetPolicy{Pattern: "["}, api.ErrInvalid)
	m.refused(SetPolicy{Pattern: "d", Algorithm: 9}, api.ErrInvalid)
	m.must(Mark{Name: "report", Period: 60})
	m.refused(Mark{Name: "report", Period: 60}, api.ErrAlreadyRan)
	m.must(Mark{Name: "report", Period: 120})
	want := []api.Policy{{Pattern: "a*", Algorithm: ids.Ring}, {Pattern: "b*", Algorithm: ids.Central}}
	if v := m.View(); v.Epoch != epoch+5 || !slices.Equal(v.Policies, want) || before[0].Algorithm != ids.Ring {
		t.Errorf("got %+v", v)
	}
}

func TestMarksAreBounded(t *testing.T) {
	s := newState(1)
	for i := range MaxPeriods + 1 {
		must(Mark{Name: fmt.Sprint(i), Period: api.Period(i + 1)}.apply(s, Member{}))
	}
	if len(s.Periods) > MaxPeriods || s.Periods["0"] != 0 || s.Periods[fmt.Sprint(MaxPeriods/2)] == 0 {
		t.Errorf("%d marks, or the wrong ones dropped", len(s.Periods))
	}
}

func TestCommandsApplyOnceAndInOrder(t *testing.T) {
	for seed := range uint64(10) {
		w := newCluster(t, seed, 4)
		w.loss, w.duplication = 0.15, 0.2
		m := w.machines[3]
		for i := range 100 {
			m.submit(Mark{Name: "job", Period: api.Period(i + 1)})
			m.submit(SetPolicy{Pattern: fmt.Sprint(i)})
			m.submit(UnsetPolicy{Pattern: fmt.Sprint(i)})
			if w.randomPause(10 * ms); i == 50 {
				w.leader().crash()
			}
		}
		w.await("outcomes", 10*time.Second, func() bool { return len(m.outcomes) == 300 })
		for id, err := range m.outcomes {
			if err != nil {
				w.fatalf("command %d: %v", id, err)
			}
		}
	}
}

func TestLargeStateTravelsAsChanges(t *testing.T) {
	const n = 20_000
	w := newCluster(t, 1, 4)
	m, lagging := w.machines[3], w.machines[2]
	lagging.crash()
	for i := range ids.Stamp(n) {
		c := m.reservation(i)
		c.TTL = time.Minute
		m.submit(c)
	}
	w.await("outcomes", 10*time.Second, func() bool { return len(m.outcomes) == n })
	lagging.start()
	w.awaitReady(3 * lease)
	w.run(lease)
	w.bytes = 0
	m.must(Unreserve{ID: m.reservation(0).ID})
	w.run(10 * ms)
	if w.bytes > 2000 || !bytes.Equal(encode(nil, m.state), encode(nil, lagging.state)) {
		w.fatalf("one change took %d bytes, or the states differ", w.bytes)
	}
	w.leader().crash()
	w.awaitReady(2 * lease)
	w.expectNoLapse(w.on()...)
}

func TestLargeEntryIsNotRepeatedToASlowDisk(t *testing.T) {
	const size = 100 << 10
	w := newCluster(t, 1, 3)
	leader := w.leader()
	for _, m := range w.others(leader) {
		m.fsync = time.Second
	}
	w.bytes, w.loss = 0, 0.1
	leader.submit(NewEpoch{})
	w.others(leader)[0].refused(Break{By: strings.Repeat("x", size)}, api.ErrNotHeld)
	if w.bytes > 20*size {
		w.fatalf("it was sent about %d times", w.bytes/size)
	}
}

func TestLogStaysBounded(t *testing.T) {
	w := newCluster(t, 1, 1)
	m := w.machines[0]
	for i := range ids.Stamp(3 * compactEntries) {
		id := m.book(i, time.Hour)
		m.must(Unreserve{ID: id})
	}
	first, _ := m.raft.log.FirstIndex()
	if len(m.stored) > compactEntries+10 || m.raft.log.last-first > 2*compactEntries || len(m.state.expiries) > 100 {
		t.Errorf("%d records, %d entries, %d expiries", len(m.stored), m.raft.log.last-first, len(m.state.expiries))
	}
	m.crash()
	m.start()
	w.awaitReady(2 * lease)
}
