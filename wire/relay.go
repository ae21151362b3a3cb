package wire

import (
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// maxRelayScan bounds the links looked at to find a stand-in for the relays.
const maxRelayScan = 16

// transmit sends a packet to the peer's address and, while that brings no
// answer, to its other addresses and through a relay as well.
func (e *Endpoint) transmit(now clock.Instant, l *link, packet []byte, demands bool) {
	p := &l.path
	if demands {
		p.asked.start(now)
		p.ignored.start(now)
	}
	if p.addr.IsValid() {
		e.outbox.add(p.addr, packet)
	}
	search := !l.up() || p.searchDue(now) && (!p.addr.IsValid() || l.overdue(now, e.stretch(routePatience)))
	if search {
		p.searched = stopwatch(now)
		for _, s := range p.sighted {
			if s.addr != p.addr && now.Sub(s.at) < addressLife {
				e.outbox.add(s.addr, packet)
			}
		}
	}
	if l.overdue(now, e.detourAfter(l, relayAfter)) || !p.addr.IsValid() && len(p.sighted) == 0 {
		p.relayed = true
	}
	if !p.relayed || !search && p.ignored.past(now, deadAfter) {
		return
	}
	if p.via == nil || !p.via.addressed() || p.viaAsked.past(now, l.patience(e.stretch(routePatience))) {
		p.via, p.viaWorks, p.viaAsked = e.nextRelay(now, l), false, 0
	}
	if p.via != nil {
		if demands {
			p.viaAsked.start(now)
		}
		e.sendBy(route{via: p.via}, l.session, packet)
	}
}

// sendBy sends a packet for a session along one route.
func (e *Endpoint) sendBy(r route, to ids.Session, packet []byte) {
	if r.via == nil {
		e.outbox.add(r.addr, packet)
		return
	}
	e.wrap(r.via, kindForward, append(codec.AppendID(e.scratch.forward[:0], to), packet...))
}

// wrap sends one hop of a relayed packet. A hop is never itself relayed.
func (e *Endpoint) wrap(hop *link, kind uint8, plain []byte) bool {
	if !hop.addressed() {
		return false
	}
	e.outbox.add(hop.path.addr, hop.cipher.seal(e.scratch.wrapped[:], kind, plain))
	return true
}

// forward passes on a packet that we cannot read.
func (e *Endpoint) forward(plain []byte) bool {
	r := codec.NewReader(plain)
	to := e.links[r.ID[ids.Session]()]
	return r.Err() == nil && to != nil && e.wrap(to, kindForwarded, r.Rest())
}

// nextRelay gives each usable relay a turn, and then one other link.
func (e *Endpoint) nextRelay(now clock.Instant, target *link) *link {
	for range len(e.relays) + 1 {
		turn := target.path.nextRelay % (len(e.relays) + 1)
		target.path.nextRelay = turn + 1
		var via *link
		if turn < len(e.relays) {
			via = e.links[e.relays[turn]]
		} else {
			via = e.anyRelay(now, target)
		}
		if via != nil && via != target && (turn == len(e.relays) || via.sound(now)) {
			return via
		}
	}
	return nil
}

// anyRelay picks a link at random. One in doubt is better than none, because
// nothing clears the doubt while it is idle.
func (e *Endpoint) anyRelay(now clock.Instant, target *link) (doubtful *link) {
	for range min(maxRelayScan, 4*len(e.live)) {
		switch via := e.live[e.random.IntN(len(e.live))]; {
		case via == target || !via.addressed():
		case via.sound(now) && via != target.path.via:
			return via
		default:
			doubtful = via
		}
	}
	return doubtful
}
