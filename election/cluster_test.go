package election

import (
	"slices"
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/transcript"
	"github.com/peer/peer/mutex"
)

const (
	timeout  = 100 * time.Millisecond
	testName = "scheduler"
)

// cluster runs one election on members 1 to n, and plays the exclusive hold.
type cluster struct {
	t       testing.TB
	log     *transcript.Log
	now     clock.Instant
	net     fifonet.Net[[]byte]
	members []*member
	sent    int
}

type member struct {
	*cluster
	id        ids.Member
	bully     *Bully
	candidate *Candidate
	won       bool
	leading   bool
	dead      bool
}

func newCluster(t testing.TB, n int) *cluster {
	c := &cluster{t: t, now: 1}
	for _, id := range fifonet.Members(n) {
		c.members = append(c.members, &member{cluster: c, id: id})
	}
	c.newView()
	return c
}

func (c *cluster) newView() {
	c.net = fifonet.Net[[]byte]{}
	for _, m := range c.members {
		m.bully = New(mutex.Group{Self: m.id, Members: fifonet.Members(len(c.members))}, timeout, m)
		if m.won = m.leading; m.candidate != nil {
			m.bully.Stand(c.now, testName, *m.candidate, m.leading)
		}
	}
}

func (c *cluster) at(id ids.Member) *member { return c.members[id-1] }

func (m *member) Send(to ids.Member, msg Message) {
	if to == m.id {
		m.t.Fatalf("%d sent itself %s", to, msg.Kind)
	}
	m.sent++
	m.net.Send(m.id, to, msg.Append(nil))
}

func (m *member) Won(string) {
	if m.won || m.candidate == nil {
		m.t.Fatalf("%d was told Won out of turn", m.id)
	}
	m.log.Printf("%d has won", m.id)
	m.won = true
}

func (m *member) Lost(string) {
	if !m.won {
		m.t.Fatalf("%d was told Lost, and had not won", m.id)
	}
	m.log.Printf("%d has lost", m.id)
	m.won, m.leading = false, false
}

func (m *member) stand(rank ids.Rank, noPreempt bool) {
	m.log.Printf("%d stands with rank %d", m.id, rank)
	m.candidate = &Candidate{Rank: rank, Node: ids.Node(m.id), NoPreempt: noPreempt}
	m.bully.Stand(m.now, testName, *m.candidate, false)
}

func (m *member) withdraw() {
	m.log.Printf("%d withdraws", m.id)
	m.candidate, m.won, m.leading = nil, false, false
	m.bully.Withdraw(m.now, testName)
}

// takeHold makes a winner the leader, if the hold is free.
func (m *member) takeHold() {
	if m.won && !slices.ContainsFunc(m.members, func(other *member) bool { return other.leading }) {
		m.log.Printf("%d has the hold", m.id)
		m.leading = true
		m.bully.Lead(testName)
	}
}

func (m *member) die() {
	m.log.Printf("%d dies", m.id)
	m.dead = true
}

func (c *cluster) deliver(p fifonet.Packet[[]byte]) {
	r := codec.NewReader(p.Body)
	m := ReadMessage(&r)
	if err := r.Done(); err != nil {
		c.t.Fatal(err)
	}
	if to := c.at(p.To); to.dead {
		c.log.Printf("  %d -x %d  %s %s", p.From, p.To, m.Kind, m.Detail())
	} else {
		c.log.Printf("  %d -> %d  %s %s", p.From, p.To, m.Kind, m.Detail())
		to.bully.Receive(c.now, p.From, m)
	}
}

// settle delivers every message, with no time passing, and hands out the hold.
func (c *cluster) settle() {
	for steps := 0; !c.net.Quiet(); steps++ {
		if steps == 1_000_000 {
			c.t.Fatal("the election never falls silent")
		}
		c.deliver(c.net.Oldest())
	}
	for _, m := range c.members {
		m.takeHold()
	}
}

func (c *cluster) next() clock.Instant {
	next := clock.Never
	for _, m := range c.members {
		if !m.dead {
			next = min(next, m.bully.Next())
		}
	}
	return next
}

// timeOut lets time pass until the next timeout, if any is running.
func (c *cluster) timeOut() {
	next := c.next()
	if next == clock.Never {
		return
	}
	c.log.Printf("%v pass", next.Sub(c.now))
	c.now = next
	for _, m := range c.members {
		if !m.dead {
			m.bully.Tick(c.now)
		}
	}
}

func (c *cluster) winners() []ids.Member {
	var won []ids.Member
	for _, m := range c.members {
		if m.won && !m.dead {
			won = append(won, m.id)
		}
	}
	return won
}

// expectLeader settles, and demands one leader and no timeout left running.
func (c *cluster) expectLeader(id ids.Member) {
	c.t.Helper()
	c.settle()
	if got := c.winners(); !slices.Equal(got, []ids.Member{id}) || c.next() != clock.Never {
		c.t.Fatalf("the winners are %v, want %d; timeout running: %v", got, id, c.next() != clock.Never)
	}
}
