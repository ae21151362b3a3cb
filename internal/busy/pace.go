package busy

import (
	"time"

	"github.com/peer/peer/internal/clock"
)

const (
	// Polling starts after warmUp waits in a row, each begun within warmGap of the last.
	warmUp  = 16
	warmGap = 2 * time.Millisecond
	// longestPoll covers a few round trips on a LAN.
	longestPoll = time.Millisecond
	// maxPenalty is the most waits that are slept through after polls that found nothing.
	maxPenalty = 255
)

// pace decides which waits are polled. The zero value is cold.
type pace struct {
	last          clock.Instant
	warmth        int
	penalty, skip int
}

// worthwhile notes a wait that begins now, and reports whether to poll.
func (p *pace) worthwhile(now clock.Instant) bool {
	if now.Sub(p.last) > warmGap {
		p.warmth = 0
	}
	p.last = now
	switch {
	case p.warmth < warmUp:
		p.warmth++
	case p.skip > 0:
		p.skip--
	default:
		return true
	}
	return false
}

func (p *pace) hit() { p.penalty = 0 }

func (p *pace) missed() {
	p.skip, p.penalty = p.penalty, min(2*p.penalty+1, maxPenalty)
}
