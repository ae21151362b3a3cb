package mutextest

import (
	"slices"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// member is one member's lock layer for one view. It implements mutex.Host.
type member struct {
	cluster   *Cluster
	id        ids.Member
	algorithm mutex.Algorithm
	clock     ids.Stamp
	ticket    mutex.Ticket
	open      bool
}

func (m *member) enterView() {
	for _, cl := range m.cluster.live {
		switch {
		case cl.Member != m.id: // another's
		case cl.State == Held:
			m.number(cl)
			m.algorithm.Resume(cl.Request)
		case cl.State == Waiting:
			cl.State, cl.reasked = Queued, true
		}
	}
	m.submitHeads()
}

func (m *member) openView() {
	m.open = true
	m.algorithm.Open()
	m.submitHeads()
}

func (m *member) number(cl *Claim) {
	m.ticket++
	cl.Ticket = m.ticket
}

// submitHeads gives the algorithm the head of each local queue.
func (m *member) submitHeads() {
	for cl := m.nextHead(); cl != nil; cl = m.nextHead() {
		m.number(cl)
		cl.State = Waiting
		m.cluster.Log.Printf("acquire %v", cl)
		m.algorithm.Acquire(cl.Request)
	}
}

func (m *member) nextHead() *Claim {
	for _, cl := range m.cluster.live {
		if cl.Member == m.id && cl.State == Queued && m.waiting(cl.Name) == nil {
			return cl
		}
	}
	return nil
}

func (m *member) waiting(name string) *Claim {
	live := m.cluster.live
	i := slices.IndexFunc(live, func(cl *Claim) bool { return cl.Member == m.id && cl.State == Waiting && cl.Name == name })
	if i < 0 {
		return nil
	}
	return live[i]
}

// Send implements mutex.Host.
func (m *member) Send(to ids.Member, msg mutex.Message) {
	c := m.cluster
	if c.member(to) == m {
		c.t.Fatalf("%d sent itself %s", to, msg.Kind)
	}
	c.Sent++
	c.net.Send(m.id, to, frame{clock: m.clock, encoded: msg.Append(nil, m.clock)})
}

// Granted implements mutex.Host.
func (m *member) Granted(name string, t mutex.Ticket) {
	if cl := m.decided(name, t); cl != nil {
		m.clock++
		m.cluster.Log.Printf("granted %v", cl)
		m.cluster.checkGrant(cl, m.clock)
		m.cluster.Grants++
		cl.State = Held
	}
}

// Denied implements mutex.Host.
func (m *member) Denied(name string, t mutex.Ticket) {
	if cl := m.decided(name, t); cl != nil {
		m.cluster.Log.Printf("denied %v", cl)
		m.cluster.noteDenial(cl)
		m.cluster.finish(cl, Denied)
	}
}

// decided returns the claim that a decision is about, or nil if it has been dropped.
func (m *member) decided(name string, t mutex.Ticket) *Claim {
	if !m.open {
		m.cluster.t.Fatalf("%d decided %s #%d before the view opened", m.id, name, t)
	}
	if cl := m.waiting(name); cl != nil && cl.Ticket == t {
		return cl
	}
	return nil
}
