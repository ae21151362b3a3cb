package discovery

import (
	"maps"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/wire"
)

const (
	// In a crowd, an answer gets answerTime for each peer, and at most maxAnswerTime.
	answerTime    = 20 * time.Millisecond
	maxAnswerTime = 2 * time.Second
	// linkTime is how long a peer in a throng is left to the links, before all its addresses are tried.
	linkTime = 30 * time.Second
)

// company is how many others there seem to be, proven or not.
func (d *directory) company() int { return max(len(d.contacts)-d.lost, len(d.approached)) }

// thronged is whether there are too many peers to challenge as they are heard
// of. Their addresses are then passed on unproven, and each is challenged when
// its link comes up.
func (d *directory) thronged() bool { return d.company() > wire.Throng }

// approach reports whether news of s should draw a challenge. Among peers that
// start together, beacons, gossip and links all bring the same news while the
// first answer is merely late, and each new address costs a broadcast to resolve.
func (d *directory) approach(now clock.Instant, s ids.Session) bool {
	last, asked := d.approached[s]
	if n := d.company(); asked && n > crowd && now.Sub(last) < min(time.Duration(n)*answerTime, maxAnswerTime) {
		return false
	}
	if asked || len(d.approached) < maxContacts {
		d.approached[s] = now
	}
	return true
}

// awaited is whether word from c may well be on its way, so that asking would only add to a crowd's work.
func (d *directory) awaited(now clock.Instant, c *contact) bool {
	_, approached := d.approached[c.session]
	return approached && d.company() > crowd || !c.route.IsValid() && d.thronged() && now.Sub(c.answered) < linkTime
}

// recount leaves the lost and the long unanswered out of the company.
func (d *directory) recount(now clock.Instant) {
	d.lost = 0
	for _, c := range d.contacts {
		if c.misses >= missesToLose && !c.member {
			d.lost++
		}
	}
	maps.DeleteFunc(d.approached, func(_ ids.Session, at clock.Instant) bool { return now.Sub(at) >= maxAnswerTime })
}
