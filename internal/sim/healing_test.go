package sim

import (
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

func TestATenMinutePartitionHeals(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		cutOff := pick(c.World, c.m...)
		heal := c.Isolate(cutOff)
		c.pass(2 * lease)
		c.refused(cutOff, try(writer), api.ErrNoQuorum)
		waiter := c.wait(cutOff, writer)
		c.pass(10 * time.Minute)
		c.expect(waiter.Waiting(), "nothing is granted without a lease")
		heal()
		c.within(2*time.Second, "the waiter is served", waiter.Holding)
	})
}

func TestTwoMembersTalkByWayOfAThird(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		for i := range c.m {
			a, b := c.m[i], c.m[(i+1)%3]
			bystander := c.hold(a, api.Spec{Name: "b"})
			heal := c.Cut([]*Machine{a, b}, []*Machine{a, b})
			for range 20 {
				for _, m := range []*Machine{a, b} {
					client := m.Claim(writer)
					c.within(lease, "the lock is granted", client.Holding)
					c.pass(2 * moment)
					client.Release()
				}
			}
			c.expect(bystander.Holding(), "no lease was lost")
			bystander.Release()
			heal()
		}
	})
}

func TestAnyMajorityReturnsAfterAPowerCut(t *testing.T) {
	for stays := range 3 {
		c := newCluster(t, 1, 3, ids.Broadcast)
		c.hold(c.m[stays], writer)
		for _, m := range c.m {
			m.PowerOff()
		}
		c.m[(stays+1)%3].Start()
		c.pass(time.Minute)
		c.m[(stays+2)%3].Start()
		c.within(3*lease, "a larger token is granted", c.m[(stays+1)%3].Claim(writer).Holding)
	}
}

func TestHeavyLossCausesNoTakeover(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		leader := c.hold(c.m[2], candidate)
		c.wait(c.m[1], candidate)
		c.SetLoss(0.3)
		for end := c.Now() + time.Minute; c.Now() < end; {
			client := pick(c.World, c.m...).Claim(writer)
			c.within(2*lease, "the lock completes", client.Holding)
			client.Release()
			c.pass(2 * moment)
		}
		c.expect(leader.Holding() && leader.Err == nil, "the leader still leads")
	})
}

func TestAFlappingMemberDisturbsNoHolder(t *testing.T) {
	onEachAlgorithm(t, func(_ *testing.T, c *cluster) {
		holder := c.hold(c.m[0], writer)
		for range 20 {
			heal := c.Isolate(c.m[2])
			c.pass(c.upTo(2 * lease))
			heal()
			c.pass(c.upTo(lease))
		}
		c.expect(holder.Holding(), "the holder carries on")
	})
}

func TestTokensRiseThroughAForcedRecovery(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	c.Isolate(c.m[0])
	c.pass(3 * lease)
	c.hold(c.m[1], writer)
	c.m[1].PowerOff()
	c.m[2].PowerOff()
	c.must(c.m[0], api.Op{Verb: api.Recover})
	c.within(time.Minute, "the survivor grants again", c.m[0].Claim(writer).Holding)
}

func TestLeavingShrinksTheVoters(t *testing.T) {
	c := newCluster(t, 1, 3, ids.Broadcast)
	holder := c.hold(c.m[0], writer)
	c.must(c.m[2], api.Op{Verb: api.Leave})
	c.within(lease, "the peer exits", func() bool { return !c.m[2].Up() })
	c.pass(3 * lease)
	s := c.m[0].Status()
	c.expect(holder.Holding() && s.Ready && len(s.Members) == 2 && len(s.Absent) == 0, "the rest carry on with no absent voter")
}
