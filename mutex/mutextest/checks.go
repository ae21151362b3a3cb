package mutextest

import (
	"slices"

	"github.com/peer/peer/internal/ids"
)

func (c *Cluster) checkGrant(cl *Claim, fence ids.Stamp) {
	if holder := c.holderAgainst(cl); holder != nil {
		c.t.Fatalf("%v was granted while %v is held", cl, holder)
	}
	if cl.Mode == ids.Exclusive && fence <= c.fences[cl.Name] {
		c.t.Fatalf("%v has fence %d, after %d", cl, fence, c.fences[cl.Name])
	}
	c.fences[cl.Name] = max(c.fences[cl.Name], fence)
}

// denial is a try that was denied, and the claims that may be why.
type denial struct {
	try    *Claim
	rivals []*Claim
}

func (c *Cluster) noteDenial(cl *Claim) {
	if !cl.Try {
		c.t.Fatalf("%v was denied, and is no try", cl)
	}
	rivals := slices.DeleteFunc(slices.Concat(c.live, c.recent), func(other *Claim) bool {
		return other.State == Queued || !other.conflicts(cl)
	})
	c.denials = append(c.denials, denial{cl, rivals})
}

// checkDenials demands a reason for each, once the rivals' grants have arrived.
// A try that lost is no reason, or all the tries for a free name could lose.
func (c *Cluster) checkDenials() {
	c.t.Helper()
	for _, d := range c.denials {
		if !slices.ContainsFunc(d.rivals, func(rival *Claim) bool { return rival.State != Denied || rival.reasked }) {
			c.t.Fatalf("%v was denied with nobody in its way", d.try)
		}
	}
	c.denials, c.recent = nil, nil
}

// checkWaiters demands, of a silent cluster, that each waiter is behind a
// holder or behind a waiter that is.
func (c *Cluster) checkWaiters() {
	c.t.Helper()
	for _, cl := range c.live {
		if cl.State != Waiting {
			continue
		}
		if cl.Try {
			c.t.Fatalf("%v is left waiting", cl)
		}
		isAhead := func(other *Claim) bool {
			return other.State == Waiting && other.conflicts(cl) && c.holderAgainst(other) != nil
		}
		if c.holderAgainst(cl) == nil && !slices.ContainsFunc(c.live, isAhead) {
			c.t.Fatalf("%v waits for nothing", cl)
		}
	}
}

func (c *Cluster) holderAgainst(cl *Claim) *Claim {
	for _, other := range c.live {
		if other.State == Held && other.conflicts(cl) {
			return other
		}
	}
	return nil
}
