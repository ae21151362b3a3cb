package local

import (
	"time"

	"github.com/peer/peer/internal/clock"
)

const (
	// LongestHoldBack is how long a release waits for a claim that does not come.
	LongestHoldBack = 500 * time.Microsecond

	// A streak begins when streakLength claims in a row have each come within streakGap of a release.
	streakGap    = 20 * time.Microsecond
	streakLength = 3
)

// Streak notices a client that claims again as soon as it has released. Its
// releases can then travel with its claims, which halves the writes and
// packets. It also keeps the client's place in the queue: the next holder hears
// of the new request together with the grant, and does not take the name twice.
// A Streak is not safe for concurrent use.
type Streak struct {
	released clock.Instant
	length   int
}

// Running reports whether a release may be held back.
func (s *Streak) Running() bool { return s.length == streakLength }

// Released notes when a release returned to its caller.
func (s *Streak) Released(now clock.Instant) { s.released = now }

// Claimed notes a claim.
func (s *Streak) Claimed(now clock.Instant) {
	switch {
	case s.released == 0:
	case now.Sub(s.released) < streakGap:
		s.length = min(s.length+1, streakLength)
	default:
		s.length = 0
	}
	s.released = 0
}
