package roster

import (
	"math"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// recoveryJump covers the epochs and members that the survivor never heard of.
	recoveryJump = 1 << 18
	// versionJump does the same for log entries, so that a follower's Version still rises.
	versionJump = 1 << 32
	maxLineage  = 16
)

// lineage is a cluster's id, followed by those that it was recovered from.
type lineage []ids.Cluster

func (l lineage) cluster() ids.Cluster {
	if len(l) == 0 {
		return 0
	}
	return l[0]
}

func (l *lineage) code(c *coder) {
	codeList(c, (*[]ids.Cluster)(l), codeID)
	c.require(len(*l) <= maxLineage && !slices.Contains(*l, 0))
}

// adopt makes this node part of a cluster, and drops all that it had of another.
func (r *Roster) adopt(l lineage) {
	r.dropSeat()
	r.setPledge(nil)
	r.lineage, r.state, r.lastSeat, r.local = l, nil, 0, nil
	r.noticed.version, r.noticed.epoch = 0, 0
	r.peers.outrankedUntil, r.peers.yieldUntil, r.peers.yielding = 0, 0, false
	r.changed = true
	r.findSelf()
	r.me.latest, r.me.entered, r.me.leader, r.me.leaderTerm = 0, 0, 0, 0
	r.disk.put(keyLineage, encode(nil, &l))
	r.unsaved++
	r.disk.whenDurable(func() {
		r.unsaved--
		r.announceCluster()
		r.askNow()
	})
}

// Recover makes this node the sole voter of a new cluster that continues the
// old one, after a majority of the voters is gone for good. Other survivors
// follow when they hear of it. Nobody joins until the longest lease and ttl
// have passed. New epochs lie above floor, and far above the last one known.
func (r *Roster) Recover(now clock.Instant, floor ids.Epoch) error {
	r.now = now
	if err := r.checkRecovery(floor); err != nil {
		return err
	}
	s := r.state
	if s == nil {
		s = newState(0)
	}
	// Entries not known to be committed may have been, or not: a member that they expel still counts.
	lease := s.longestLease(r.cfg.Lease)
	if c := r.raft; c != nil && s.Version < c.log.last && c.log.leadsTo(s) {
		entries, err := c.log.Entries(s.Version+1, c.log.last+1, math.MaxUint64)
		must(err)
		for _, e := range entries {
			s.apply(e)
		}
	}
	l := append(lineage{r.newClusterID()}, r.lineage[:min(len(r.lineage), maxLineage-1)]...)
	wait := s.succeed(l.cluster(), floor, lease)
	s.setSeats(seating{{ID: s.lastSeat + 1, Role: voter, Voter: r.voter()}})
	r.cfg.Log.Warn("forced recovery: this machine is now the only voter", "old", r.cluster(), "new", s.Cluster, "wait", wait)
	r.adopt(l)
	r.setState(s)
	r.startSeat(s.lastSeat)
	r.settle()
	return nil
}

func (r *Roster) checkRecovery(floor ids.Epoch) error {
	known := ids.Epoch(0)
	if r.state != nil {
		known = r.state.Epoch
	}
	hearsLeader := r.raft != nil && r.raft.leader != 0 && r.now.Sub(r.raft.vouched) < r.pace.silence()
	switch {
	case r.cluster() == 0:
		return api.Errorf(api.ErrRefused, "this machine has never been in a cluster: run `peer recover` on one that has")
	case r.Halted() || r.me.leaving:
		return api.Errorf(api.ErrRefused, "%s", r.whyNotServing())
	case r.serving() || hearsLeader:
		return api.Errorf(api.ErrRefused, "the cluster has a quorum and needs no recovery: use `peer forget` for a voter that is gone")
	case r.state == nil && floor == 0:
		return api.Errorf(api.ErrRefused, "this machine has no copy of the cluster's state: recover on a voter, or give the highest token ever used as a floor")
	case max(known, floor) >= ids.MaxEpoch-2*recoveryJump:
		return api.Errorf(api.ErrInvalid, "the floor leaves no room for more tokens: give a token that was really issued")
	}
	return nil
}

func (s *state) longestLease(atLeast time.Duration) time.Duration {
	for _, m := range s.Members {
		atLeast = max(atLeast, m.Lease)
	}
	return atLeast
}

// succeed turns the state into a new cluster's first, and returns how long that stays closed.
// Bookings, marks and policies carry over.
func (s *state) succeed(cluster ids.Cluster, floor ids.Epoch, lease time.Duration) time.Duration {
	wait := max(s.longestLease(lease), s.closedUntil-s.clock)
	for _, r := range s.Reservations {
		if !r.Booking {
			wait = max(wait, r.TTL)
			s.drop(r)
		}
	}
	s.Cluster, s.closedUntil = cluster, s.clock+wait
	s.Epoch = max(s.Epoch, floor) + recoveryJump
	s.lastMember += recoveryJump
	s.Version, s.term = s.Version+versionJump, 1
	s.Members, s.receipts, s.touched = nil, map[ids.Member]receipt{}, nil
	return wait
}
