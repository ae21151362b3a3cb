package sim

import (
	"errors"
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

var candidate = api.Spec{Kind: api.Election, Name: "x"}

func TestTheNextRankLeadsWithinALeaseAndABit(t *testing.T) {
	for seed := uint64(1); seed <= 40; seed++ {
		c := newCluster(t, seed, 3, ids.Broadcast)
		top := int(seed % 3) // so that it is sometimes the roster's leader, and sometimes not
		best := candidate
		best.Rank, best.HasRank = 10, true
		c.hold(c.m[top], best)
		others := []*Client{c.wait(c.m[(top+1)%3], candidate), c.wait(c.m[(top+2)%3], candidate)}
		next := others[0]
		if others[1].machine.Rank > next.machine.Rank {
			next = others[1]
		}
		c.pass(c.upTo(lease))
		c.m[top].PowerOff()
		c.within(1400*time.Millisecond, "the next rank leads", next.Holding)

		next.OnRevoke = next.Release
		c.m[top].Start()
		c.within(lease, "the top rank takes over", c.m[top].Claim(best).Holding)
		c.expect(errors.Is(next.Err, api.ErrDeposed), "the incumbent was deposed")
	}
}

func TestASittingLeaderStaysUnlessOutranked(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		polite, equal := candidate, candidate
		polite.NoPreempt, equal.HasRank = true, true
		leader := c.hold(c.m[0], candidate)
		heal := c.Isolate(c.m[2])
		c.pass(3 * lease)
		late := c.wait(c.m[2], polite)
		c.wait(c.m[1], equal)
		c.wait(c.m[0], equal)
		heal()
		c.pass(5 * lease)
		c.expect(leader.Holding() && leader.Err == nil, "the leader stays")
		leader.Release()
		c.within(moment, "the top rank follows", late.Holding)
	})
}

func TestAHigherRankOnTheSameMachineTakesOver(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	better := candidate
	better.Rank, better.HasRank = 5, true
	leader := c.hold(c.m[0], candidate)
	leader.OnRevoke = leader.Release
	c.hold(c.m[0], better)
	c.expect(errors.Is(leader.Err, api.ErrDeposed), "the incumbent was deposed")
}

func TestALeaderWithATTLRidesOutARestart(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		lastingLeader := candidate
		lastingLeader.TTL = ttl
		leader, next := c.hold(c.m[2], lastingLeader), c.wait(c.m[1], candidate)
		c.pass(lease)
		c.m[2].Kill()
		c.pass(3 * lease)
		c.m[2].Start()
		c.pass(2 * ttl)
		c.expect(leader.Holding() && leader.Err == nil && next.Waiting(), "the leader carries on")
		leader.Release()
		c.within(moment, "the next rank leads", next.Holding)
	})
}
