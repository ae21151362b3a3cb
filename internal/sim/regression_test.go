package sim

import (
	"errors"
	"testing"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

func TestAResumedLeaderYieldsToAHigherRankOnItsMachine(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	lastingLeader, better := candidate, candidate
	lastingLeader.TTL, better.Rank, better.HasRank = ttl, 5, true
	leader := c.hold(c.m[0], lastingLeader)
	c.pass(lease)
	c.m[0].Kill()
	c.m[0].Start()
	next := c.m[0].Claim(better)
	c.within(3*lease, "the leader is deposed", func() bool { return errors.Is(leader.Err, api.ErrDeposed) })
	c.pass(2 * lease)
	c.expect(leader.Holding() && next.Waiting(), "the higher rank waits while the leader is stopping")
	leader.Release()
	c.within(moment, "the higher rank leads", next.Holding)
}
