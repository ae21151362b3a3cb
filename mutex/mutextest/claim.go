package mutextest

import (
	"fmt"
	"slices"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// State is how far a Claim has got.
type State string

// The states of a Claim.
const (
	// Queued is behind another of its member's claims. The algorithm has not seen it.
	Queued    State = "queued"
	Waiting   State = "waiting"
	Held      State = "held"
	Denied    State = "denied"
	Cancelled State = "cancelled"
	Released  State = "released"
)

// Claim is one client's request, and then its hold.
type Claim struct {
	mutex.Request
	Member ids.Member
	State  State

	// reasked is set if an earlier ticket may have won, unheard.
	reasked bool
}

func (cl *Claim) String() string {
	about := mutex.Message{Kind: mutex.KindOK, Ticket: cl.Ticket, Mode: cl.Mode, Try: cl.Try}
	return fmt.Sprintf("%d's %s %s", cl.Member, cl.Name, about.Detail())
}

func (cl *Claim) conflicts(other *Claim) bool {
	return cl != other && cl.Name == other.Name && cl.Mode.Conflicts(other.Mode)
}

// Lock has a client of a member wait for a name.
func (c *Cluster) Lock(id ids.Member, name string, mode ids.Mode) *Claim {
	return c.claim(id, mutex.Request{Name: name, Mode: mode})
}

// Try has a client of a member try for a name.
func (c *Cluster) Try(id ids.Member, name string, mode ids.Mode) *Claim {
	return c.claim(id, mutex.Request{Name: name, Mode: mode, Try: true})
}

func (c *Cluster) claim(id ids.Member, r mutex.Request) *Claim {
	m := c.member(id)
	m.clock++
	r.Time = m.clock
	cl := &Claim{Request: r, Member: id, State: Queued}
	c.live = append(c.live, cl)
	m.submitHeads()
	return cl
}

// Advance moves a member's Lamport clock on, as traffic about other names would.
func (c *Cluster) Advance(id ids.Member, ticks ids.Stamp) { c.member(id).clock += ticks }

// End releases a hold or cancels a wait.
func (c *Cluster) End(cl *Claim) {
	m := c.member(cl.Member)
	switch cl.State {
	case Held:
		c.Log.Printf("release %v", cl)
		c.finish(cl, Released)
		m.algorithm.Release(cl.Request)
	case Waiting:
		c.Log.Printf("cancel %v", cl)
		c.finish(cl, Cancelled)
		m.algorithm.Cancel(cl.Request)
	case Queued:
		c.finish(cl, Cancelled)
	default:
	}
	m.submitHeads()
}

// Reask cancels a wait and asks again with a new ticket.
func (c *Cluster) Reask(cl *Claim) {
	if cl.State != Waiting {
		return
	}
	m := c.member(cl.Member)
	cl.State, cl.reasked = Queued, true
	m.algorithm.Cancel(cl.Request)
	m.submitHeads()
}

func (c *Cluster) finish(cl *Claim, state State) {
	cl.State = state
	c.live = slices.DeleteFunc(c.live, func(other *Claim) bool { return other == cl })
	c.recent = append(c.recent, cl)
}

// Expect fails the test unless all the claims are in the given state.
func (c *Cluster) Expect(state State, claims ...*Claim) {
	c.t.Helper()
	for _, cl := range claims {
		if cl.State != state {
			c.t.Fatalf("%v is %s, want %s", cl, cl.State, state)
		}
	}
}

// Holders returns the claims that are held.
func (c *Cluster) Holders() []*Claim {
	return slices.DeleteFunc(slices.Clone(c.live), func(cl *Claim) bool { return cl.State != Held })
}

// Drain releases holds as they are granted, until nobody holds or waits. It
// returns the claims in the order in which it released them.
func (c *Cluster) Drain() []*Claim {
	c.t.Helper()
	var order []*Claim
	for c.Settle(); len(c.live) > 0; c.Settle() {
		for _, cl := range c.Holders() {
			order = append(order, cl)
			c.End(cl)
		}
	}
	return order
}
