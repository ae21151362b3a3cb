package sim

import (
	"testing"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/wire"
)

func rotateTo(key wire.Key) api.Op { return api.Op{Verb: api.RotateKey, Name: key.Text()} }

func TestRotationDisturbsNoHolderAndShutsOutTheOldKey(t *testing.T) {
	c, next := newCluster(t, 1, 4, ids.Broadcast), wire.Key{1}
	holder, waiter := c.hold(c.m[0], writer), c.wait(c.m[1], writer)
	c.m[3].PowerOff()
	c.SetLoss(0.2)
	c.must(c.m[2], rotateTo(next))
	c.SetLoss(0)
	c.m[3].Start()
	c.pass(5 * lease)
	c.expect(holder.Holding() && !c.m[3].Status().Ready, "the holder carries on, and the old key is refused")
	holder.Release()
	c.within(moment, "the waiter is served", waiter.Holding)

	c.m[3].Key = next
	c.restartAll(time.Second) // the other three still have the old key in their key files
}

func TestARotationThatIsCutShortSplitsNothing(t *testing.T) {
	for step := range 40 {
		c := newCluster(t, uint64(step), 3, ids.Broadcast)
		c.m[0].Do(rotateTo(wire.Key{1}), func(error) {})
		c.pass(time.Duration(step) * 1100 * time.Microsecond)
		c.restartAll(time.Second)
		c.must(c.m[1], rotateTo(wire.Key{2}))
		c.m[2].Key = wire.Key{2}
		c.restartAll(time.Second)
		c.expect(len(c.m[2].Status().Warnings) == 0, "no other key is left")
	}
}

func TestTwoRotationsAtOnceLeaveOneKey(t *testing.T) {
	c, succeeded := newCluster(t, 1, 3, ids.Broadcast), 0
	for i, m := range []*Machine{c.m[0], c.m[0], c.m[1]} {
		m.Do(rotateTo(wire.Key{byte(i + 1)}), func(err error) {
			if err == nil {
				succeeded++
			}
		})
	}
	c.pass(5 * lease)
	c.expect(succeeded == 1 && c.Settled(), "one wins")
}
