package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	foundingRetry = 25 * time.Millisecond
	// foundingTurn separates the nodes' turns to propose, lowest id first.
	foundingTurn = 200 * time.Millisecond
	// foundingTime is how long a first proposal waits for its answers. Later ones wait longer.
	foundingTime = 500 * time.Millisecond
	// Past largeFounding nodes, turns go by session: the links of the lowest come up first.
	largeFounding = 16
)

// founding is a proposal for a new cluster. Each attempt has its own cluster id.
type founding struct {
	Cluster  ids.Cluster
	Proposer ids.Node
	Seats    seating
}

func (f *founding) code(c *coder) {
	codeID(c, &f.Cluster)
	codeID(c, &f.Proposer)
	f.Seats.code(c)
	c.require(f.Cluster != 0)
}

// founder is an empty node's part in the two-phase founding. A founding needs
// Expect nodes, and a node is pledged to one at a time, so with fewer than
// twice Expect nodes only one can succeed.
type founder struct {
	pledge *founding
	at     clock.Instant
	// since is when there were first enough nodes, or when the pledge was made.
	since clock.Instant
	// awaited is the proposer's list of those who have not said yes.
	awaited  []*peer
	attempts int
	// proposed is the cluster that this node has founded as the proposer.
	proposed ids.Cluster
}

// foundingPace stretches a time for a large founding, whose proposer has more to do.
func (r *Roster) foundingPace(d time.Duration) time.Duration {
	return d * time.Duration(1+r.cfg.Expect/8)
}

func (r *Roster) setPledge(f *founding) {
	r.founder.pledge, r.founder.since, r.founder.awaited = f, 0, nil
	r.disk.put(keyFormat, []byte(format))
	if f == nil {
		r.disk.put(keyFounding, nil)
		return
	}
	r.founder.since = r.now
	r.disk.put(keyFounding, encode(nil, f))
}

// sendDurably speaks for a pledge, or for its end, only once that is on disk.
func (r *Roster) sendDurably(to ids.Session, m message) {
	if !r.disk.backlogged() {
		r.disk.whenDurable(func() { r.send(to, m) })
	}
}

// cofounders lists the other empty nodes that expect the same number, by node id.
func (r *Roster) cofounders() []*peer {
	var found []*peer
	for _, p := range slices.Backward(r.peers.list) {
		if p.Number != 0 && len(p.Lineage) == 0 && p.Expect == r.cfg.Expect && p.Node != r.cfg.Node && !p.unresponsive {
			found = append(found, p)
		}
	}
	slices.SortStableFunc(found, func(a, b *peer) int { return cmp.Compare(a.Node, b.Node) })
	return slices.CompactFunc(found, func(a, b *peer) bool { return a.Node == b.Node })
}

func (r *Roster) pursueFounding() {
	f := &r.founder
	f.at = clock.Never
	if r.cluster() != 0 || r.Halted() {
		return
	}
	if f.pledge == nil {
		r.proposeFounding()
		return
	}
	waited := r.now.Sub(f.since)
	f.at = r.now.Add(max(r.foundingPace(foundingRetry), min(waited/4, surveyEvery)))
	switch {
	case f.pledge.Proposer != r.cfg.Node:
		// However long the proposer is silent, it may have founded with this pledge.
		r.sendDurably(r.peers.sessionOf(f.pledge.Proposer), &verdict{Cluster: f.pledge.Cluster, Node: r.cfg.Node, Yes: true})
	case len(f.awaited) == 0 || waited > r.foundingPace(foundingTime)<<min(f.attempts-1, 5):
		// With nobody awaited, the proposal is from before a restart.
		for _, p := range f.awaited {
			p.unresponsive = true
			r.send(p.session, r.hello(true))
		}
		r.abortFounding()
	default:
		asked := f.awaited
		if waited > r.foundingPace(foundingTurn) {
			asked = r.cofounders() // a rival outside the plan may hold the pledges that are missing
		}
		for _, p := range asked {
			r.sendDurably(p.session, &prepare{Plan: *f.pledge, Expect: r.cfg.Expect})
		}
	}
}

func (r *Roster) proposeFounding() {
	f := &r.founder
	var others []*peer
	if r.cfg.Expect > 0 && len(r.peers.list)+1 >= r.cfg.Expect {
		others = r.cofounders()
	}
	if r.cfg.Expect == 0 || len(others)+1 < r.cfg.Expect {
		f.since = 0
		return
	}
	if f.since == 0 {
		f.since = r.now
	}
	ahead, large := 0, r.cfg.Expect > largeFounding
	for _, p := range others {
		if large && p.session < r.cfg.Session || !large && p.Node < r.cfg.Node {
			ahead++
		}
	}
	if turn := f.since.Add(time.Duration(ahead)*r.foundingPace(foundingTurn) + time.Duration(min(f.attempts, 8))*foundingRetry); r.now < turn {
		f.at = turn
		return
	}
	slices.SortFunc(others, func(a, b *peer) int { return byRank(a.voter(), b.voter()) })
	others = others[:r.cfg.Expect-1]
	voters := []Voter{r.voter()}
	for _, p := range others {
		voters = append(voters, p.voter())
	}
	slices.SortFunc(voters, byRank)
	plan := &founding{Cluster: r.newClusterID(), Proposer: r.cfg.Node}
	for i, v := range voters[:votersAmong(len(voters))] {
		plan.Seats = append(plan.Seats, seat{ID: seatID(i + 1), Role: voter, Voter: v})
	}
	if len(others) == 0 {
		r.found(plan)
		return
	}
	r.setPledge(plan)
	f.awaited, f.at = others, r.now
	f.attempts++
}

func (p *peer) voter() Voter   { return Voter{Node: p.Node, Name: p.Name, Rank: p.Rank} }
func (r *Roster) voter() Voter { return Voter{Node: r.cfg.Node, Name: r.cfg.Name, Rank: r.cfg.Rank} }

func (r *Roster) newClusterID() ids.Cluster { return ids.Cluster(max(r.cfg.Rand.Uint64(), 1)) }

// abortFounding needs no message: those who are pledged keep asking, and are told.
func (r *Roster) abortFounding() {
	r.setPledge(nil)
	r.founder.at = r.now.Add(r.jitter(foundingRetry))
}

func (m *prepare) handle(r *Roster, from route) {
	f := &r.founder
	if r.cluster() != 0 {
		r.greetStranger(from.session)
		return
	}
	r.bind(m.Plan.Proposer, from.session)
	willing := m.Expect == r.cfg.Expect && m.Expect > 0 && !r.Halted()
	// Of rival proposers the lowest id carries on, or each would spoil the others' plans.
	if willing && f.pledge != nil && f.pledge.Proposer == r.cfg.Node && m.Plan.Proposer < r.cfg.Node {
		r.abortFounding()
	}
	if f.pledge == nil && willing {
		r.setPledge(&m.Plan)
		f.at = r.now.Add(r.foundingPace(foundingRetry))
	}
	yes := f.pledge != nil && f.pledge.Cluster == m.Plan.Cluster
	r.sendDurably(from.session, &verdict{Cluster: m.Plan.Cluster, Node: r.cfg.Node, Yes: yes})
}

func (m *verdict) handle(r *Roster, from route) {
	f := &r.founder
	switch {
	case r.cluster() != 0:
		r.greetStranger(from.session)
	case r.Halted():
	case f.pledge == nil || f.pledge.Cluster != m.Cluster:
		if m.Yes {
			r.sendDurably(from.session, &verdict{Cluster: m.Cluster, Node: r.cfg.Node})
		}
	case f.pledge.Proposer != r.cfg.Node:
		// Only the proposer's abort releases a pledge.
		if !m.Yes && m.Node == f.pledge.Proposer {
			r.setPledge(nil)
			f.at = r.now
		}
	case m.Yes && len(f.awaited) > 0:
		// A no is asked again: its sender may soon be released from a rival's plan.
		f.awaited = slices.DeleteFunc(f.awaited, func(p *peer) bool { return p.Node == m.Node })
		if len(f.awaited) == 0 {
			f.proposed = m.Cluster
			r.found(f.pledge)
		}
	}
}

// hearCluster ends this node's chance of founding: it is either the cluster it is pledged to, or one to join.
func (r *Roster) hearCluster(theirs lineage) {
	if plan := r.founder.pledge; plan != nil && plan.Cluster == theirs.cluster() {
		r.found(plan)
	} else {
		r.adopt(theirs)
	}
}

func (r *Roster) found(plan *founding) {
	r.adopt(lineage{plan.Cluster})
	s := newState(plan.Cluster)
	s.Version, s.term = 1, 1
	s.setSeats(plan.Seats)
	r.setState(s)
	for _, seat := range s.seats {
		if seat.Node == r.cfg.Node {
			r.startSeat(seat.ID)
		}
	}
	r.cfg.Log.Info("founded a cluster", "cluster", plan.Cluster, "voters", len(s.seats))
}
