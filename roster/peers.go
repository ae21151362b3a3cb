package roster

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// surveyEvery is how often a node that has no lease, or has rivals, trades hellos.
	surveyEvery = 500 * time.Millisecond
	surveySize  = 2
	maxPeers    = 4 * MaxMembers
)

// peers is what a node knows of the sessions that it has links to.
type peers struct {
	list      []*peer // in the order met
	bySession map[ids.Session]*peer
	// bindings has the one session that speaks for each node.
	bindings map[ids.Node]*binding

	thronged   bool
	surveys    int
	hellos     uint64
	surveyAt   clock.Instant
	surveyTurn int
	emptyTurn  int
	conflicts
}

type peer struct {
	hello   // the latest; zero until one arrives
	session ids.Session
	greeted clock.Instant
	// unresponsive keeps a node that let a founding down out of the next, until it is heard again.
	unresponsive bool
}

type binding struct {
	session ids.Session
	heard   clock.Instant
	// member is the node's session in the view, if it has one.
	member ids.Session
}

func newPeers(now clock.Instant) peers {
	return peers{bySession: map[ids.Session]*peer{}, bindings: map[ids.Node]*binding{}, surveyAt: now.Add(surveyEvery)}
}

// add finds or adds a peer. Past the limit it is not remembered.
func (ps *peers) add(s ids.Session) *peer {
	p := ps.bySession[s]
	if p == nil {
		p = &peer{session: s}
		if len(ps.list) < maxPeers {
			ps.bySession[s], ps.list = p, append(ps.list, p)
		}
	}
	return p
}

func (ps *peers) sessionOf(node ids.Node) ids.Session {
	if b := ps.bindings[node]; b != nil {
		return b.session
	}
	return 0
}

// Meet says that a link to the session has come up.
func (r *Roster) Meet(now clock.Instant, s ids.Session) {
	r.now = now
	r.introduce(r.peers.add(s), false)
}

// Part says that the link to the session has been forgotten.
func (r *Roster) Part(now clock.Instant, s ids.Session) {
	r.now = now
	ps := &r.peers
	p := ps.bySession[s]
	if p == nil {
		return
	}
	delete(ps.bySession, s)
	ps.list = slices.DeleteFunc(ps.list, func(other *peer) bool { return other == p })
	if b := ps.bindings[p.Node]; b == nil || b.session != s || b.member == s {
		return
	}
	delete(ps.bindings, p.Node)
	for _, other := range ps.list {
		if other.Node == p.Node {
			ps.bindings[p.Node] = &binding{session: other.session}
		}
	}
}

// bind reports whether the session may speak for the node. One that is not in
// the view takes over only after a silence, so a twin cannot vote beside the original.
func (r *Roster) bind(node ids.Node, s ids.Session) bool {
	b := r.peers.bindings[node]
	if b == nil {
		b = new(binding)
		r.peers.bindings[node] = b
	}
	if s != b.session {
		if s != b.member && b.heard != 0 && r.now.Sub(b.heard) < r.pace.silence() {
			return false
		}
		b.session = s
		r.changed = r.changed || r.state != nil && r.state.IsVoter(node)
	}
	b.heard = r.now
	return true
}

func (r *Roster) bindMembers() {
	ps := &r.peers
	inView := make(map[ids.Node]bool, len(r.state.Members))
	for _, m := range r.state.Members {
		inView[m.Node] = true
		if b := ps.bindings[m.Node]; b == nil {
			ps.bindings[m.Node] = &binding{session: m.Session, member: m.Session}
		} else if b.member != m.Session {
			// A state read from disk, or replayed, can name a session that is long dead.
			if b.member = m.Session; ps.bySession[m.Session] != nil || ps.bySession[b.session] == nil {
				b.session = m.Session
			}
		}
	}
	for node, b := range ps.bindings {
		if inView[node] {
			continue
		}
		if b.member = 0; ps.bySession[b.session] == nil && !r.state.IsVoter(node) {
			delete(ps.bindings, node)
		}
	}
}

// Relays lists the sessions of the other voters, as far as they are known.
func (r *Roster) Relays() []ids.Session {
	if r.state == nil {
		return nil
	}
	var relays []ids.Session
	for _, v := range r.state.Voters {
		if s := r.peers.sessionOf(v.Node); s != 0 && v.Node != r.cfg.Node {
			relays = append(relays, s)
		}
	}
	return relays
}

// SetThronged says whether many peers are about, met or not. A node then repeats
// itself less often while it has no lease, since all of them may be doing so.
func (r *Roster) SetThronged(thronged bool) { r.peers.thronged = thronged }

// Pivotal reports whether this node should link to every peer at once: it has a
// seat, or is one of a few founders that have yet to find each other.
func (r *Roster) Pivotal() bool {
	return r.raft != nil || r.cluster() == 0 && r.cfg.Expect > 0 && r.cfg.Expect <= largeFounding
}

// pickRelay takes the voters in turn. Without a lease it tries the other peers
// too, since the voters that it knows of may be gone.
func (r *Roster) pickRelay(turn int) ids.Session {
	relays := slices.DeleteFunc(r.Relays(), func(s ids.Session) bool { return s == r.me.leader })
	if len(relays) > 0 && r.serving() {
		return relays[turn%len(relays)]
	}
	if len(relays) > 0 && turn%2 == 0 {
		return relays[turn/2%len(relays)]
	}
	list := r.peers.list
	for i := range list {
		if p := list[(turn/2+i)%len(list)]; p.Lineage.cluster() == r.cluster() && p.session != r.me.leader {
			return p.session
		}
	}
	return 0
}

func (r *Roster) hello(ask bool) *hello {
	r.peers.hellos++
	return &hello{
		Number: r.peers.hellos, Node: r.cfg.Node, Name: r.cfg.Name, Rank: r.cfg.Rank, Expect: r.cfg.Expect,
		Age: r.now.Sub(r.started), Lineage: r.lineage,
		Serving: r.serving(), Yielding: r.now < r.peers.outrankedUntil, Copy: r.peers.twin != "", Ask: ask,
	}
}

// introduce sends a hello reliably.
func (r *Roster) introduce(p *peer, ask bool) {
	if r.unsaved == 0 {
		r.host.SendBulk(p.session, r.pack(r.hello(ask)))
	}
}

// announceCluster tells of the cluster that this node has just taken up. In a
// throng only the proposer and the voters tell everyone. The rest tell
// those who are known to be in a cluster, and leave the others to the survey.
func (r *Roster) announceCluster() {
	seated, large := r.raft != nil, r.peers.thronged
	for _, p := range r.peers.list {
		if !large || seated || r.founder.proposed == r.cluster() || len(p.Lineage) > 0 {
			r.introduce(p, large && seated)
		}
	}
}

// greetStranger answers a message from another cluster, so that the two find out how they stand.
func (r *Roster) greetStranger(s ids.Session) {
	if p := r.peers.add(s); p.greeted == 0 || r.now.Sub(p.greeted) >= maxBackoff {
		p.greeted = r.now
		r.send(s, r.hello(true))
	}
}

func (m *hello) handle(r *Roster, from route) {
	p := r.peers.add(from.session)
	if m.Number <= p.Number {
		return
	}
	p.hello, p.unresponsive = *m, false
	theirs := m.Lineage.cluster()
	switch {
	case m.Node == r.cfg.Node:
		r.meetTwin(m, from.session)
	case r.peers.twin != "":
	case r.cluster() == 0 && theirs == 0:
		if r.founder.pledge == nil {
			r.founder.at = min(r.founder.at, max(r.now, r.started.Add(listenTime)))
		}
	case r.cluster() == 0:
		r.hearCluster(m.Lineage)
	case theirs == r.cluster():
		r.meetFellow(p)
	case theirs != 0:
		r.meetRival(p)
	}
	if m.Node != r.cfg.Node && (theirs == r.cluster() || theirs == 0) {
		r.bind(m.Node, from.session)
	}
	if m.Ask {
		r.send(from.session, r.hello(false))
	}
}

// survey repeats the hellos that matter, in case some were lost or things have changed.
func (r *Roster) survey() {
	ps := &r.peers
	ps.surveyAt = r.now.Add(surveyEvery)
	r.reviewHalt()
	var empty []*peer // when last heard; there can be a great many
	for _, p := range ps.list {
		if b := ps.bindings[p.Node]; len(p.Lineage) == 0 && b != nil && b.member == p.session {
			p.Lineage = r.lineage // the view says what its hello would
		}
		theirs := p.Lineage.cluster()
		if foreign := theirs != 0 && theirs != r.cluster() || p.Node == r.cfg.Node; foreign || r.now < ps.outrankedUntil {
			r.send(p.session, r.hello(foreign))
		} else if theirs == 0 && r.cluster() != 0 {
			empty = append(empty, p)
		}
	}
	if ps.surveys++; ps.surveys%ps.surveysToATurn() != 0 {
		return
	}
	if r.serving() {
		r.askInTurn(empty, &ps.emptyTurn)
	} else {
		r.askInTurn(ps.list, &ps.surveyTurn)
	}
}

func (ps *peers) surveysToATurn() int {
	if ps.thronged {
		return 4
	}
	return 1
}

func (r *Roster) askInTurn(list []*peer, turn *int) {
	for range min(surveySize, len(list)) {
		*turn++
		r.send(list[*turn%len(list)].session, r.hello(true))
	}
}
