package locks

import (
	"time"

	"github.com/peer/peer/internal/clock"
)

// announceAfter is how long a client waits before the other members are told the time.
const announceAfter = 5 * time.Millisecond

// announceGap is the least time between one member's announcements. When all
// members wait, each tells all the others, so it grows as the square of them.
func announceGap(others int) time.Duration {
	return min(time.Duration(others*others)*time.Millisecond, time.Second)
}

// announcer keeps Lamport order close to the order of arrival. A waiter behind
// a local one, or one that only a coordinator hears of, would otherwise be
// passed by later waiters on machines whose clocks have seen nothing.
type announcer struct {
	announceAt      clock.Instant
	quietUntil      clock.Instant
	watched, newest Handle
}

func (t *Table) announceIfSlow(c *Claim) {
	if c == nil || !c.waiting() {
		return
	}
	t.newest = c.handle()
	if t.announceAt == clock.Never {
		t.watched, t.announceAt = t.newest, max(t.now.Add(announceAfter), t.quietUntil)
	}
}

func (t *Table) announceDue() {
	if t.now < t.announceAt {
		return
	}
	watched, newest := t.watched.live(), t.newest.live()
	t.announcer = announcer{announceAt: clock.Never}
	if watched != nil && watched.stage == seeking && t.round != nil {
		t.sendViewToAll(clockOnly)
		t.quietUntil = t.now.Add(announceGap(len(t.round.peers)))
	} else if newest != watched {
		t.announceIfSlow(newest)
	}
}
