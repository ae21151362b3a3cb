package busy

import (
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
)

// polled counts the polls among n waits that are gap apart.
func polled(p *pace, n int, gap time.Duration, outcome func()) (polls int) {
	for range n {
		if p.worthwhile(p.last.Add(gap)) {
			polls++
			outcome()
		}
	}
	return polls
}

func TestAnIdlePeersBurstsAreNeverPolled(t *testing.T) {
	p := &pace{last: clock.Now()}
	for range 100 {
		if n := polled(p, 1, 200*time.Millisecond, p.hit) + polled(p, 10, 50*time.Microsecond, p.hit); n > 0 {
			t.Fatalf("%d polls in a burst of renewals", n)
		}
	}
}

func TestPollingFollowsItsSuccess(t *testing.T) {
	p := &pace{}
	if n := polled(p, 10000, warmGap, p.missed); n == 0 || n > 100 {
		t.Errorf("%d polls in 10,000 waits that are too long, want a few", n)
	}
	if n := polled(p, 10000, 100*time.Microsecond, p.hit); n < 10000-maxPenalty {
		t.Errorf("only %d polls in 10,000 short waits", n)
	}
}
