package roster

import "time"

// listenTime is how long a node listens after its start before it founds or
// votes, to hear of an existing cluster or of a twin.
const listenTime = 150 * time.Millisecond

// pace is a lease length, from which the timers follow. A member's own timers
// use its own lease; the voters use the shortest in the view.
type pace time.Duration

// beat is the time between renewals, and between heartbeats.
func (p pace) beat() time.Duration { return time.Duration(p) / 6 }

// gather is how far ahead of a beat renewals are sent, to share its ReadIndex.
func (p pace) gather() time.Duration { return min(p.beat()/10, 20*time.Millisecond) }

// doubt is the silence after which a follower will vote for another leader.
func (p pace) doubt() time.Duration { return p.beat() + time.Duration(p)/16 }

// silence is the silence after which the first follower campaigns.
func (p pace) silence() time.Duration { return p.beat() + time.Duration(p)/8 }

// stagger separates the campaigns of successive ranks.
func (p pace) stagger() time.Duration { return min(time.Duration(p)/24, 50*time.Millisecond) }

// patience is how long a leader goes without a quorum before it steps down.
func (p pace) patience() time.Duration { return time.Duration(p) / 4 }

// retry is the shortest wait before a datagram is sent again.
func (p pace) retry() time.Duration { return min(time.Duration(p)/48, 10*time.Millisecond) }

// backoff is the wait before the next try of something unanswered for so long.
func (p pace) backoff(waited time.Duration) time.Duration {
	return min(max(p.retry(), waited/16), p.beat(), maxBackoff)
}

// crowding is the factor by which repeats slow down where n nodes all talk to one.
func crowding(n int) int { return 1 + n/16 }

const (
	maxBackoff = 200 * time.Millisecond
	// maxJoinBackoff takes its place for joins in a throng.
	maxJoinBackoff = 800 * time.Millisecond
)

// longAbsence is how long a voter is away before a spare member replaces it.
func (p pace) longAbsence() time.Duration { return 100 * time.Duration(p) }

// bulkTime is how long a reliable message gets to arrive before it is sent again.
func bulkTime(size int) time.Duration {
	return 250*time.Millisecond + time.Duration(size)*time.Microsecond
}
