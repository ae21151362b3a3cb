package clock

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// The system's suspend-counting clock costs a system call, where the runtime's
// clocks do not. So Now reads the runtime's monotonic clock, which stops during
// suspend, and adds an offset. It measures the offset again whenever the wall
// clock has jumped, as it does on resume, and in any case every so often.
const (
	wallJump    = 200 * time.Microsecond
	offsetLife  = 20 * time.Millisecond
	tightSample = 20 * time.Microsecond
)

// calibration relates the runtime's clocks to the system's. It is immutable.
type calibration struct {
	at      time.Time
	wall    int64
	instant Instant
}

var (
	calibrated  atomic.Pointer[calibration]
	calibrating sync.Mutex
	simulated   time.Duration // guarded by calibrating
)

// Now reads the clock. It never goes back, and steps of the wall clock do not move it.
func Now() Instant {
	if c := calibrated.Load(); c != nil {
		t := time.Now()
		elapsed := t.Sub(c.at)
		if jump := time.Duration(t.UnixNano()-c.wall) - elapsed; elapsed < offsetLife && jump.Abs() < wallJump {
			return c.instant.Add(elapsed)
		}
	}
	return calibrate(0)
}

// SimulateSuspend makes this process's clock jump as it would after the
// machine had slept for d. It is for tests.
func SimulateSuspend(d time.Duration) { calibrate(d) }

func calibrate(slept time.Duration) Instant {
	calibrating.Lock()
	defer calibrating.Unlock()
	simulated += slept
	next := new(calibration)
	for range 8 {
		before := time.Now()
		next.instant = systemNow().Add(simulated)
		next.at = time.Now()
		if next.at.Sub(before) < tightSample {
			break
		}
	}
	next.wall = next.at.UnixNano()
	if last := calibrated.Load(); last != nil {
		next.instant = max(next.instant, last.instant.Add(next.at.Sub(last.at)))
	}
	calibrated.Store(next)
	return next.instant
}

func systemNow() Instant {
	var ts unix.Timespec
	if err := readSystemClock(&ts); err != nil {
		// No lease can be kept without it, and every supported kernel has it.
		panic("clock: cannot read the clock that counts suspend: " + err.Error())
	}
	return Instant(ts.Nano())
}

// Time converts t for use with package time, erring on the early side.
func (t Instant) Time() time.Time {
	wall := time.Now()
	return wall.Add(t.Sub(Now()))
}
