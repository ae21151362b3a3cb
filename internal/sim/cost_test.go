package sim

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/ids"
)

func TestARequestFitsIn64Bytes(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	packets, bytes := c.Traffic()
	c.m[0].Claim(api.Spec{Name: "12345678"})
	morePackets, moreBytes := c.Traffic()
	if packets, bytes = morePackets-packets, moreBytes-bytes; packets != 2 || bytes > 2*64 {
		t.Errorf("the request took %d packets and %d bytes", packets, bytes)
	}
}

func TestIdleTrafficGrowsWithTheMembers(t *testing.T) {
	for _, size := range []int{3, 30} {
		c := newCluster(t, 1, size, ids.Ring)
		c.hold(c.m[0], writer)
		c.pass(10 * time.Second)
		before, _ := c.Traffic()
		c.pass(10 * time.Second)
		after, _ := c.Traffic()
		if rate := (after - before) / 10; rate > 16*size {
			t.Errorf("%d idle members send %d packets a second", size, rate)
		}
	}
}

// grantCounter is a client that the checker, which remembers every name, does not see.
type grantCounter struct {
	listener
	granted *int
}

func (g grantCounter) Granted(api.Grant) { *g.granted++ }

// cycle takes and releases the names from first up to last, many at a time.
func (c *cluster) cycle(first, last int) {
	const batch = 500
	for ; first < last; first += batch {
		m, granted := c.m[first/batch%len(c.m)], 0
		var claims []engine.Claim
		m.Call(func(e *engine.Engine, now clock.Instant) {
			for i := range batch {
				claim, err := e.Claim(now, &api.Spec{Name: strconv.Itoa(first + i)}, &root, grantCounter{granted: &granted})
				if err != nil {
					c.t.Fatal(err)
				}
				claims = append(claims, claim)
			}
		})
		c.within(lease, "the names are granted", func() bool { return granted == batch })
		m.Call(func(e *engine.Engine, now clock.Instant) {
			for _, claim := range claims {
				e.Release(now, claim)
			}
		})
	}
	c.pass(moment)
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAMillionNamesLeaveNothingBehind(t *testing.T) {
	for algorithm := range ids.Algorithm(ids.Algorithms) {
		c := newCluster(t, 1, 3, algorithm)
		c.cycle(0, 100_000)
		before := liveBytes()
		c.cycle(100_000, 1_000_000)
		// One leaked byte for each name would be 900 kB.
		if grown := liveBytes() - before; grown > 800_000 {
			t.Errorf("%v: memory grew by %d bytes from %d", algorithm, grown, before)
		}
		runtime.KeepAlive(c)
	}
}

func TestAMillionBookingsLeaveTheDiskBounded(t *testing.T) {
	const bookings, batch = 1_000_000, 500
	c := newCluster(t, 1, 1, ids.Broadcast)
	m, early, late := c.m[0], 0, 0
	for made := 0; made < bookings; made += batch {
		granted := 0
		m.Call(func(e *engine.Engine, now clock.Instant) {
			for i := range batch {
				spec := api.Spec{Name: strconv.Itoa(made + i), Book: true, For: time.Millisecond}
				if _, err := e.Claim(now, &spec, &root, grantCounter{granted: &granted}); err != nil {
					t.Fatal(err)
				}
			}
		})
		c.within(lease, "the names are booked", func() bool { return granted == batch })
		c.pass(moment)
		if made < bookings/10 {
			early = max(early, m.Stored())
		} else {
			late = max(late, m.Stored())
		}
	}
	if late > early+early/4 {
		t.Errorf("the disk held at most %d bytes in the first tenth, and %d later", early, late)
	}
}
