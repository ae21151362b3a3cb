// Package clock measures time on a monotonic clock that counts suspend.
package clock

import (
	"math"
	"time"
)

// Instant is a reading of one machine's clock, in nanoseconds. It means
// nothing on another machine. Real and simulated readings are above zero.
type Instant int64

// Never is later than every reading.
const Never Instant = math.MaxInt64

// Add returns the instant d later.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// Sub returns the time from earlier to t.
func (t Instant) Sub(earlier Instant) time.Duration { return time.Duration(t - earlier) }

// LessDrift shortens d so that it runs out here before d runs out on any
// machine whose clock rate is within 1% of ours.
func LessDrift(d time.Duration) time.Duration { return d - d/100 }
