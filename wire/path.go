package wire

import (
	"net/netip"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
)

const maxAddresses = 8

// route is one way to or from a peer: through via if that is set, or else addr.
type route struct {
	addr netip.AddrPort
	via  *link
}

// path knows where a peer is and whether our packets reach it. It has no
// timers: it decides when a packet is sent, so an idle link stays silent.
type path struct {
	addr     netip.AddrPort // where the peer's newest direct packet came from
	sighted  []sighting     // other addresses to try, oldest first
	searched stopwatch      // since copies last went to them
	moved    bool           // it was sighted somewhere new, and no direct packet has come since

	// What we have received, to tell the peer.
	direct, anyRoute receipt
	newestWasDirect  bool

	// What the peer has told us.
	unconfirmed stopwatch // since the first payload not known to have arrived directly
	asked       stopwatch // since the first such packet that demanded an answer
	ignored     stopwatch // since the first demand after the peer's last packet

	relayed   bool
	via       *link
	viaWorks  bool
	viaAsked  stopwatch // since the first demand through via that is unanswered
	nextRelay int
}

type sighting struct {
	addr netip.AddrPort
	at   clock.Instant
}

// stopwatch is the time since it was started. Its zero value is stopped.
type stopwatch clock.Instant

func (s *stopwatch) start(now clock.Instant) {
	if *s == 0 {
		*s = stopwatch(now)
	}
}

func (s stopwatch) past(now clock.Instant, d time.Duration) bool {
	return s != 0 && now.Sub(clock.Instant(s)) >= d
}

// receipt is reported in the next packet, and in all others for receiptLife.
type receipt struct {
	at   clock.Instant
	owed bool
}

func (r *receipt) report(now clock.Instant) bool {
	owed := r.owed
	r.owed = false
	return owed || r.at != 0 && now.Sub(r.at) < receiptLife
}

// sight notes an address, and reports whether it is new.
func (p *path) sight(now clock.Instant, addr netip.AddrPort) bool {
	i := slices.IndexFunc(p.sighted, func(s sighting) bool { return s.addr == addr })
	known := i >= 0 && now.Sub(p.sighted[i].at) < addressLife
	if i >= 0 || len(p.sighted) == maxAddresses {
		i = max(i, 0)
		p.sighted = slices.Delete(p.sighted, i, i+1)
	}
	p.sighted = append(p.sighted, sighting{addr, now})
	return !known
}

// arrived notes an authentic packet. Only one that is both fresh and newest
// moves the address.
func (p *path) arrived(now clock.Instant, from route, a arrival) {
	direct := from.via == nil
	if a.fresh {
		p.ignored = 0
		p.anyRoute = receipt{now, true}
	}
	if a.fresh && a.newest {
		p.direct, p.newestWasDirect, p.moved = receipt{}, false, p.moved && !direct
		if direct && from.addr != p.addr {
			if p.addr.IsValid() {
				p.sight(now, p.addr)
			}
			p.addr = from.addr
		}
	}
	if direct && a.newest && !p.newestWasDirect && from.addr == p.addr {
		p.direct, p.newestWasDirect = receipt{now, true}, true
	}
}

// learn takes in what the peer's newest packet says about ours.
func (p *path) learn(now clock.Instant, b *body, via *link, flip func() bool) {
	if b.heard {
		p.viaAsked, p.viaWorks = 0, p.relayed
	}
	if b.heardDirect {
		p.unconfirmed, p.asked = 0, 0
		p.relayed, p.via, p.viaWorks, p.nextRelay = false, nil, false, 0
		return
	}
	if via == nil {
		return
	}
	// The relay that works one way is the best guess for the other. Chance keeps
	// the two sides from following each other for ever if it is a bad one.
	if !p.relayed || !p.viaWorks && via != p.via && flip() {
		p.relayed, p.via, p.viaAsked = true, via, 0
	}
	if !b.heard {
		p.viaAsked.start(now)
	}
}

// stamp fills in a body's flags, and reports whether it demands an answer.
func (p *path) stamp(now clock.Instant, b *body) (demands bool) {
	b.heardDirect, b.heard = p.direct.report(now), p.anyRoute.report(now)
	if !b.hasPayload() {
		return false
	}
	p.unconfirmed.start(now)
	b.probe = !b.hasChunk() && (p.relayed || p.unconfirmed.past(now, probeAfter))
	return b.probe || b.hasChunk()
}

// searchDue is whether copies may go to the peer's other addresses. Packets
// sent at one instant share a turn.
func (p *path) searchDue(now clock.Instant) bool {
	every := searchEvery
	if p.ignored.past(now, deadAfter) {
		every = deadSearchEvery
	}
	return p.searched == 0 || p.searched == stopwatch(now) || p.searched.past(now, every)
}
