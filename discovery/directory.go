package discovery

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// challengeLife is how long after asking an answer still proves anything.
	challengeLife = 5 * time.Second

	// tickInterval paces the directory. The budgets are contacts asked in one
	// tick; they keep a peer's idle traffic constant as the cluster grows.
	tickInterval  = time.Second
	checkBudget   = 1
	pursuitBudget = 4
)

// directoryHost carries out what the directory decides. It never calls back in.
type directoryHost interface {
	send(to netip.AddrPort, m *message)
	sight(s ids.Session, addr netip.AddrPort)
}

// directory knows which sessions are live, and where. It is a plain state
// machine, not safe for concurrent use.
//
// A packet alone proves nothing, since it may be a recording: at most it earns
// a challenge. Only the answer to a challenge adds a contact or moves its route.
type directory struct {
	host      directoryHost
	self      ids.Session
	beaconing bool
	seq       uint64
	moves     uint32
	own       []netip.AddrPort // addresses that lead back here
	former    []netip.AddrPort // the last few that did

	contacts   []*contact
	bySession  map[ids.Session]*contact
	approached map[ids.Session]clock.Instant // when news of each last drew a challenge
	lost       int                           // contacts that were, at the last tick
	ticks      int
	healed     bool // a lost contact is back, so the others may be too
}

func newDirectory(self ids.Session, beaconing bool, host directoryHost) *directory {
	return &directory{
		host: host, self: self, beaconing: beaconing,
		bySession: map[ids.Session]*contact{}, approached: map[ids.Session]clock.Instant{},
	}
}

// message starts the next outgoing message.
func (d *directory) message(kind uint8) *message {
	d.seq++
	return &message{kind: kind, from: d.self, seq: d.seq, moves: d.moves, beaconing: d.beaconing}
}

// ask challenges whoever is at addr.
func (d *directory) ask(now clock.Instant, addr netip.AddrPort) {
	m := d.message(kindHello)
	m.ask = challenge{d.self, now, addr}
	d.host.send(addr, m)
}

// beacon takes another session's beacon, sent from addr, and reports whether it may be fresh.
func (d *directory) beacon(now clock.Instant, addr netip.AddrPort, m *message) bool {
	c := d.proven(m.from)
	if c != nil {
		if m.seq <= c.beaconSeq {
			return false
		}
		c.beaconSeq = m.seq
		c.note(now, addr, m)
	}
	if c == nil && d.thronged() {
		d.host.sight(m.from, addr)
	} else if (c == nil || !c.healthy()) && d.approach(now, m.from) {
		d.ask(now, addr)
	}
	return true
}

// hello takes a challenge, an answer or both, and reports whether it may be fresh.
func (d *directory) hello(now clock.Instant, from netip.AddrPort, m *message) bool {
	if m.from == d.self {
		return d.loopedBack(now, m.ask)
	}
	c := d.proven(m.from)
	if c != nil && m.seq <= c.seq || m.answer.present() && !d.issued(now, m.answer) {
		return false
	}
	if c != nil {
		c.seq = m.seq
		c.note(now, from, m)
	}
	if m.answer.present() {
		c = d.prove(now, m)
	}
	if m.ask.present() {
		reply := d.message(kindHello)
		reply.answer = m.ask
		// Never in reply to an answer, so an exchange ends within three packets.
		if !m.answer.present() && (c == nil || !c.healthy()) {
			reply.ask = challenge{d.self, now, from}
			d.approach(now, m.from)
		}
		d.host.send(from, reply)
	}
	if c != nil && c.held != nil {
		d.sendGossip(now, c.session, c.held)
		c.held = nil
	}
	return true
}

func (d *directory) issued(now clock.Instant, c challenge) bool {
	return c.present() && c.asker == d.self && now.Sub(c.at) <= challengeLife
}

// loopedBack learns that an address, such as one on a shared join list, is our own.
func (d *directory) loopedBack(now clock.Instant, c challenge) bool {
	if !d.issued(now, c) {
		return false
	}
	if !slices.Contains(d.own, c.addr) && len(d.own) < maxAddresses+maxJoins {
		d.own = append(d.own, c.addr)
	}
	return true
}

// prove takes the answer to a challenge of ours.
func (d *directory) prove(now clock.Instant, m *message) *contact {
	c, addr := d.add(now, m.from), m.answer.addr
	if c == nil {
		return nil
	}
	if !c.route.IsValid() {
		// Whatever the session sent before this answer can no longer be replayed.
		c.seq, c.beaconSeq, c.moves, c.beaconing = m.seq, m.seq, m.moves, m.beaconing
	}
	c.addLead(addr, true)
	if c.healthy() && addr != c.route {
		return c
	}
	if !c.healthy() {
		d.healed = d.healed || c.route.IsValid() && !c.live()
		d.displace(addr)
		d.host.sight(c.session, addr)
	}
	c.route, c.heard, c.answered, c.misses, c.replaced = addr, now, now, 0, false
	return c
}

// displace doubts those routed at addr: they have restarted, or moved.
func (d *directory) displace(addr netip.AddrPort) {
	for _, c := range d.contacts {
		if c.route == addr {
			c.replaced = true
			c.doubt()
		}
	}
}

// gossip reports whether a gossip packet is fresh and meant for this session.
func (d *directory) gossip(now clock.Instant, from netip.AddrPort, m *message) bool {
	c := d.proven(m.from)
	if c == nil && m.from != d.self && d.approach(now, m.from) {
		// Perhaps we have restarted, and this is the first sign of the cluster.
		d.ask(now, from)
	}
	if c == nil || m.to != d.self || m.seq <= c.seq {
		return false
	}
	c.seq = m.seq
	c.note(now, from, m)
	return true
}

// sendGossip sends a memberlist packet. With no route yet, it is lost like any
// other; but in a throng that is usual, so a probe waits for one.
func (d *directory) sendGossip(now clock.Instant, to ids.Session, payload []byte) {
	if c := d.proven(to); c != nil {
		m := d.message(kindGossip)
		m.to, m.payload = to, payload
		d.host.send(c.route, m)
	} else if c = d.bySession[to]; c != nil && len(c.leads) > 0 && d.thronged() && isProbe(payload) {
		c.held = slices.Clone(payload)
		if d.approach(now, to) {
			d.ask(now, c.leads[0].addr)
		}
	}
}

// learn takes addresses of s from a source that is itself safe from replay.
func (d *directory) learn(now clock.Instant, s ids.Session, addrs ...netip.AddrPort) {
	c := d.add(now, s)
	if c == nil {
		return
	}
	for _, addr := range addrs {
		// Every host's docker0 has the same address: ours is not theirs.
		if addr.IsValid() && !slices.Contains(d.own, addr) {
			c.addLead(addr, false)
			if !c.healthy() && (c.route.IsValid() || !d.thronged()) && d.approach(now, s) {
				d.ask(now, addr)
			}
		}
	}
	d.hint(c)
}

// hint passes on where a contact of a throng may be, until it has answered.
func (d *directory) hint(c *contact) {
	if !c.route.IsValid() && len(c.leads) > 0 && d.thronged() {
		d.host.sight(c.session, c.leads[0].addr)
	}
}

// confirm takes the address at which a link has found s. It is zero if the link is relayed.
func (d *directory) confirm(now clock.Instant, s ids.Session, addr netip.AddrPort) {
	d.learn(now, s, addr)
	if c := d.bySession[s]; c != nil && !c.healthy() && addr.IsValid() && d.thronged() && d.approach(now, s) {
		d.ask(now, addr)
	}
}

// setMember records memberlist's opinion of s.
func (d *directory) setMember(s ids.Session, member bool) {
	if c := d.bySession[s]; c != nil {
		c.member = member
		if !member {
			c.doubt()
		}
	}
}

// move takes this machine's new addresses and tells every contact.
func (d *directory) move(now clock.Instant, own []netip.AddrPort) {
	for _, addr := range d.own {
		if !slices.Contains(own, addr) {
			d.former = append(d.former, addr)
		}
	}
	d.former = d.former[max(len(d.former)-maxAddresses, 0):]
	d.own = slices.Clone(own)
	d.moves++
	for _, c := range d.contacts {
		if slices.Contains(own, c.route) {
			// We have been given its address, so it may have been given ours.
			for _, addr := range d.former {
				c.addLead(addr, false)
			}
		}
		c.doubt()
		d.pursue(now, c)
	}
}

// tick asks the contacts that are most overdue, and reports the live ones again.
func (d *directory) tick(now clock.Instant) {
	d.ticks++
	d.drop(func(c *contact) bool {
		return c.misses >= missesToLose && !c.member && (c.replaced || !c.route.IsValid())
	})

	d.recount(now)

	var due []*contact
	for _, c := range d.contacts {
		if c.due(now) <= now && !d.awaited(now, c) {
			due = append(due, c)
		}
		if c.live() && d.ticks%2 == 0 {
			d.host.sight(c.session, c.route)
		} else if c.member && d.ticks%2 == 0 {
			d.hint(c)
		}
	}
	slices.SortStableFunc(due, func(a, b *contact) int { return cmp.Compare(a.due(now), b.due(now)) })

	checks, pursuits := checkBudget, pursuitBudget
	if d.healed {
		d.healed, pursuits = false, len(due)
	}
	for _, c := range due {
		budget := &pursuits
		if c.misses == 0 {
			budget = &checks
		}
		if *budget > 0 {
			*budget--
			c.misses++
			d.pursue(now, c)
		}
	}
}

// pursue asks at the contact's route and, once that is in doubt, at each of its leads in turn.
func (d *directory) pursue(now clock.Instant, c *contact) {
	c.asked = now
	if c.route.IsValid() {
		d.ask(now, c.route)
	}
	if c.healthy() {
		return
	}
	others := slices.DeleteFunc(slices.Clone(c.leads), func(l lead) bool { return l.addr == c.route })
	if !c.live() && len(others) > 1 {
		others = others[c.misses%len(others):][:1]
	}
	for _, l := range others {
		d.ask(now, l.addr)
	}
}
