package local

import (
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
)

func TestAStreakNeedsQuickClaimsAndEndsAtTheFirstPause(t *testing.T) {
	var s Streak
	now := clock.Instant(1)
	cycle := func(pause time.Duration) {
		s.Released(now)
		now = now.Add(pause)
		s.Claimed(now)
	}
	for range streakLength {
		if s.Running() {
			t.Fatal("the streak began too soon")
		}
		cycle(time.Microsecond)
	}
	if !s.Running() {
		t.Fatal("no streak after quick claims")
	}
	if cycle(time.Millisecond); s.Running() {
		t.Fatal("the streak outlived a pause")
	}
}
