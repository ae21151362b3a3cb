package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestTakeRenewRelease(t *testing.T) {
	t.Parallel()
	ms := startCluster(t, "m1", "m2")
	before := must(ms[1].Lock(timely(t), "x"))(t)
	ms[0].take(`{"name": "x", "wait_seconds": 0}`).refused(409, "busy")
	ms[0].take(`{"name": "x", "wait_seconds": 0.1}`).refused(409, "busy", "still taken")
	check(t, before.Release())

	taken := ms[0].take(`{"name": "x", "note": "why", "ttl_seconds": 600}`)
	held := decode[terms](taken)
	taken.is(200, fmt.Sprintf(`"fence":"%d"`, held.Fence))
	if held.Fence <= before.Fence() || held.Valid <= 0 || held.Valid > 600 {
		t.Errorf("told %+v after the token %d", held, before.Fence())
	}
	if p := ms[1].listed("x").Holders[0]; p.Program != "http:127.0.0.1" || p.Note != "why" || p.Fence != held.Fence {
		t.Errorf("listed as %+v", p)
	}
	eventually(t, "the ttl is in force", func() bool { return decode[terms](ms[0].renew(held)).Valid > 300 })
	ms[1].renew(held).refused(410, "lost")
	ms[0].release(held).is(204)
	ms[0].release(held).refused(410, "lost")
	ms[0].renew(held).refused(410, "lost")
	if after := must(ms[1].Lock(timely(t), "x"))(t); after.Fence() <= held.Fence {
		t.Errorf("the token went from %d to %d", held.Fence, after.Fence())
	}
}

func TestKindsOfHold(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	try := func(fields string) reply { return m.take(`{"wait_seconds": 0, "ttl_seconds": 600, ` + fields + `}`) }
	try(`"name": "r", "shared": true`).is(200)
	try(`"name": "r", "shared": true`).is(200)
	try(`"name": "r"`).refused(409, "busy")
	try(`"name": "s", "slots": 2`).is(200, `"slot":0`)
	try(`"name": "s", "slots": 2`).is(200, `"slot":1`)
	try(`"name": "s", "slots": 2`).refused(409, "busy")
	try(`"name": "s", "slots": 3`).refused(409, "slots_differ")
	try(`"any": ["r", "a"]`).is(200, `"name":"a"`)
	try(`"all": ["b", "a"]`).refused(409, "busy")
	if got := decode[terms](try(`"all": ["b", "c"]`)); !slices.Equal(got.Names, []string{"b", "c"}) {
		t.Errorf("told %+v", got)
	}
}

// promised takes x, and returns the deadline as the manual tells a caller to count it.
func (m *machine) promised(ttl time.Duration) (terms, time.Time) {
	sent := time.Now()
	held := decode[terms](m.take(fmt.Sprintf(`{"name": "x", "ttl_seconds": %v}`, ttl.Seconds())))
	return held, sent.Add((held.Waited + held.Valid).Duration())
}

func (m *machine) getsOnlyAfter(deadline time.Time) {
	m.tb.Helper()
	must(m.Lock(timely(m.tb), "x"))(m.tb)
	if early := time.Until(deadline); early > 0 {
		m.tb.Errorf("the name was granted again %v before the caller's deadline", early)
	}
}

func TestAbandonedHoldEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held, deadline := m.promised(0)
	m.getsOnlyAfter(deadline)
	m.renew(held).refused(410, "lost")
}

func TestRenewalOutlastsTheFirstDeadline(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held, first := m.promised(0)
	for time.Since(first) < testLease/6 {
		m.renew(held).is(200)
		time.Sleep(testLease / 30)
	}
	m.release(held).is(204)
}

func TestBrokenHoldKeepsItsDeadline(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held, deadline := m.promised(testLease + time.Second)
	broken := make(chan error, 1)
	go func() { broken <- m.Break(timely(t), "x", 0) }()
	var refused reply
	eventually(t, "renewal is refused", func() bool { refused = m.renew(held); return refused.StatusCode != 200 })
	refused.refused(410, "lost", "broken by")
	m.getsOnlyAfter(deadline)
	check(t, <-broken)
}

func TestWaiterThatHangsUpLeavesNothing(t *testing.T) {
	t.Parallel()
	m := startAlone(t)
	held := must(m.Lock(timely(t), "x"))(t)
	ctx, hangUp := context.WithCancel(timely(t))
	go http.DefaultClient.Do(m.request(ctx, "POST", "/v1/holds", `{"name": "x", "ttl_seconds": 600}`)) //nolint:errcheck // it is cancelled
	eventually(t, "it waits", func() bool { return len(m.listed("x").Waiters) == 1 })
	hangUp()
	eventually(t, "it has left", func() bool { return len(m.listed("x").Waiters) == 0 })
	check(t, held.Release())
	must(m.TryLock(timely(t), "x"))(t)
}

// BenchmarkCycle takes and releases a lock, over one connection, in a cluster of three.
func BenchmarkCycle(b *testing.B) {
	m := startCluster(b, "m1", "m2", "m3")[0]
	for _, c := range []struct{ name, body string }{
		{"bare-lease", `{"name": "x", "ttl_seconds": 0}`},
		{"default-ttl", `{"name": "x"}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m.release(decode[terms](m.take(c.body))).is(204)
			}
		})
	}
}
