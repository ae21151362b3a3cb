package wire

import (
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
)

// star is a hub linked to spokes by a network that costs nothing.
type star struct {
	now       clock.Instant
	ends      []*Endpoint // the hub first
	emits     []func(netip.AddrPort, []byte)
	delivered int
}

func (*star) LinkUp(clock.Instant, session)                  {}
func (*star) LinkGone(clock.Instant, session)                {}
func (s *star) Datagram(clock.Instant, session, []byte)      { s.delivered++ }
func (s *star) Message(clock.Instant, session, Lane, []byte) { s.delivered++ }

func newStar(spokes int) *star {
	s := &star{now: 1}
	var all []session
	for i := range spokes + 1 {
		all = append(all, session(i))
		s.ends = append(s.ends, NewEndpoint(Config{Keys: testKeys, Session: session(i)}, s))
		s.emits = append(s.emits, func(to netip.AddrPort, packet []byte) {
			ip := to.Addr().As4()
			s.ends[int(ip[2])<<8|int(ip[3])].Receive(s.now, address(i), packet)
		})
	}
	s.ends[0].Keep(all)
	return s
}

func (s *star) connect() *star {
	for i := 1; i < len(s.ends); i++ {
		s.ends[i].Keep([]session{0})
		s.ends[i].Sighted(s.now, 0, address(0))
		for range 2 {
			s.flush(i)
			s.flush(0)
		}
	}
	return s
}

func (s *star) flush(i int) { s.ends[i].Flush(s.now, s.emits[i]) }

// exchange sends count messages each way between the hub and one spoke.
func (s *star) exchange(t testing.TB, count int, msg []byte) {
	s.now = s.now.Add(time.Microsecond)
	want := s.delivered + 2*count
	for from := range 2 {
		for range count {
			if err := s.ends[from].Send(session(1-from), Locks, msg); err != nil {
				t.Fatal(err)
			}
		}
		s.flush(from)
	}
	for range count * len(msg) / maxPiece {
		if s.delivered < want {
			s.flush(0)
			s.flush(1)
		}
	}
	if s.delivered != want {
		t.Fatalf("%d messages are missing", want-s.delivered)
	}
}

func TestSteadyTrafficDoesNotAllocate(t *testing.T) {
	s, msg := newStar(1).connect(), make([]byte, 29)
	allocations := testing.AllocsPerRun(100, func() {
		s.ends[0].SendDatagram(1, msg)
		s.flush(0)
		s.exchange(t, 100, msg)
	})
	if allocations > 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}

func BenchmarkExchange(b *testing.B) {
	for _, c := range []struct{ links, count, size int }{{1, 1, 29}, {1000, 1, 29}, {1, 100, 29}, {1, 1, 1 << 20}} {
		b.Run(fmt.Sprintf("links=%d/messages=%d/bytes=%d", c.links, c.count, c.size), func(b *testing.B) {
			s, msg := newStar(c.links).connect(), make([]byte, c.size)
			b.ReportAllocs()
			b.SetBytes(int64(2 * c.count * c.size))
			for b.Loop() {
				s.exchange(b, c.count, msg)
			}
		})
	}
}

func BenchmarkIdleFlush(b *testing.B) {
	s := newStar(1000).connect()
	for b.Loop() {
		s.flush(0)
	}
}

func BenchmarkConnect1000(b *testing.B) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for b.Loop() {
		b.StopTimer()
		s := newStar(1000)
		before := heap()
		b.StartTimer()
		s.connect()
		b.StopTimer()
		b.ReportMetric((heap()-before)/2000, "B/end")
		runtime.KeepAlive(s)
		b.StartTimer()
	}
}
