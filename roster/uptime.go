package roster

import (
	"time"

	"github.com/peer/peer/internal/clock"
)

// checkpointEvery bounds how much longer a power cut makes a booking.
const checkpointEvery = 10 * time.Second

// uptime follows the cluster clock between stamped entries.
type uptime struct {
	// ran is how long a leader has been seen at work since the last stamp, up to ranAt.
	ran   time.Duration
	ranAt clock.Instant
	// told is the latest reading from a leader. It serves only for display.
	told   time.Duration
	toldAt clock.Instant
}

func (u *uptime) stamped(now clock.Instant, stamp time.Duration) {
	*u = uptime{ranAt: now, told: stamp, toldAt: now}
}

// sawLeader counts the time since the last sign of a leader, unless the gap was an outage.
func (u *uptime) sawLeader(now clock.Instant, p pace) {
	u.ran += min(now.Sub(u.ranAt), p.silence())
	u.ranAt = now
}

// Uptime estimates the cluster clock, against which reservations are timed.
func (r *Roster) Uptime(now clock.Instant) time.Duration {
	if l := r.lead; l != nil && l.established {
		return l.clock(now)
	}
	return r.uptime.told + min(now.Sub(r.uptime.toldAt), r.cfg.Lease)
}

func (l *leader) clock(now clock.Instant) time.Duration { return now.Sub(l.clockZero) }

// planStamp sets the time of the next expiry or checkpoint, if anything is timed.
func (r *Roster) planStamp() {
	l, s := r.lead, r.state
	due := s.clock + checkpointEvery
	if first := s.nextExpiry(); first != nil {
		due = min(due, first.Until)
	} else if s.closedUntil <= s.clock {
		l.stampAt = clock.Never
		return
	}
	if l.stampAt = l.clockZero.Add(due); l.lastStamp >= due {
		l.stampAt = clock.Never // the entry that does it is on its way
	}
}

func (r *Roster) stampClock() {
	r.lead.stampAt = clock.Never
	if !r.propose(&change{}) {
		r.lead.stampAt = r.now.Add(r.pace.retry())
	}
}
