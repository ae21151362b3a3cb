// Package mutextest runs a mutex.Algorithm on an in-memory cluster, and has the
// conformance suite that every algorithm has to pass.
package mutextest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/transcript"
	"github.com/peer/peer/mutex"
)

// Build makes one member's part in an algorithm.
type Build func(mutex.Group, mutex.Host) mutex.Algorithm

// Cluster is some members, each with a model of the lock layer, on a network
// that the test delivers by hand. It fails the test as soon as exclusion,
// fencing or the contract of mutex.Host is broken.
type Cluster struct {
	// Log, if set, gets every call and message.
	Log *transcript.Log
	// Rand, if set, picks the next channel to deliver. Otherwise the oldest message goes first.
	Rand *rand.Rand
	// Sent counts the algorithm's messages, and Grants the grants.
	Sent, Grants int

	t           testing.TB
	build       Build
	epoch       ids.Epoch
	members     []*member
	coordinator ids.Member
	ready       int
	net         fifonet.Net[frame]

	live   []*Claim
	fences map[string]ids.Stamp
	// recent are the ended claims that messages in flight may still reflect.
	recent  []*Claim
	denials []denial
}

// frame is an encoded message, or else a step of the view's barrier.
type frame struct {
	clock   ids.Stamp
	encoded []byte
}

// NewCluster returns members 1 to n in an open view. The last is the coordinator.
func NewCluster(t testing.TB, build Build, n int) *Cluster {
	c := &Cluster{t: t, build: build, fences: map[string]ids.Stamp{}}
	c.ChangeView(ids.Member(n), fifonet.Members(n)...)
	c.Settle()
	return c
}

// ChangeView starts a new view, in which the remaining members keep their holds
// and waiters. It opens once the barrier's messages have been delivered.
func (c *Cluster) ChangeView(coordinator ids.Member, members ...ids.Member) {
	c.Log.Printf("view %v, coordinator %d", members, coordinator)
	c.epoch++
	c.net, c.coordinator, c.ready, c.members = fifonet.Net[frame]{}, coordinator, 0, nil
	c.live = slices.DeleteFunc(c.live, func(cl *Claim) bool { return !slices.Contains(members, cl.Member) })
	for _, id := range members {
		m := &member{cluster: c, id: id, clock: c.epoch.Start()}
		m.algorithm = c.build(mutex.Group{Self: id, Coordinator: coordinator, Members: members}, m)
		c.members = append(c.members, m)
	}
	for _, m := range c.members {
		m.enterView()
	}
	for _, m := range c.members {
		if m.id != coordinator {
			c.net.Send(m.id, coordinator, frame{clock: m.clock})
		}
	}
	c.passBarrier(c.member(coordinator))
}

// passBarrier opens the coordinator before it tells the others, so that what
// it sends on opening reaches members that are not open yet.
func (c *Cluster) passBarrier(m *member) {
	if m.id != c.coordinator {
		m.openView()
		return
	}
	if c.ready++; c.ready < len(c.members) {
		return
	}
	m.openView()
	for _, other := range c.members {
		if other != m {
			c.net.Send(m.id, other.id, frame{clock: m.clock})
		}
	}
}

// Algorithm returns a member's part in the algorithm.
func (c *Cluster) Algorithm(id ids.Member) mutex.Algorithm { return c.member(id).algorithm }

func (c *Cluster) member(id ids.Member) *member {
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.id == id })
	if i < 0 {
		c.t.Fatalf("member %d is not in the view", id)
	}
	return c.members[i]
}

// Step delivers one message, and reports whether there was any.
func (c *Cluster) Step() bool {
	switch {
	case c.net.Quiet():
		return false
	case c.Rand != nil:
		c.deliver(c.net.Random(c.Rand))
	default:
		c.deliver(c.net.Oldest())
	}
	return true
}

// Deliver delivers all that is in flight from one member to another.
func (c *Cluster) Deliver(from, to ids.Member) {
	for p, ok := c.net.Take(from, to); ok; p, ok = c.net.Take(from, to) {
		c.deliver(p)
	}
}

// Settle delivers messages until there are none, and checks that nobody waits needlessly.
func (c *Cluster) Settle() {
	c.t.Helper()
	const limit = 1_000_000
	for steps := 0; c.Step(); steps++ {
		if steps == limit {
			c.t.Fatalf("still not silent after %d messages", limit)
		}
	}
	c.checkDenials()
	c.checkWaiters()
}

func (c *Cluster) deliver(p fifonet.Packet[frame]) {
	to := c.member(p.To)
	to.clock = max(to.clock, p.Body.clock)
	if p.Body.encoded == nil {
		c.passBarrier(to)
		return
	}
	r := codec.NewReader(p.Body.encoded)
	m := mutex.ReadMessage(&r, p.Body.clock)
	if err := r.Done(); err != nil {
		c.t.Fatalf("%d sent %x: %v", p.From, p.Body.encoded, err)
	}
	c.Log.Printf("  %d -> %d  %s %s %s", p.From, p.To, m.Kind, m.Name, m.Detail())
	to.algorithm.Receive(p.From, m)
	to.submitHeads()
}
