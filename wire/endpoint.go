package wire

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// maxDatagramQueue bounds the bytes of datagrams that wait on one link.
const maxDatagramQueue = 128 << 10

// Endpoint is one peer's end of all its links. It is not safe for concurrent use.
type Endpoint struct {
	host      Host
	session   ids.Session
	keys      []Key // the sending key first
	envelope  Envelope
	cookieKey Key
	random    *rand.Rand
	now       clock.Instant // the latest reading given

	links      map[ids.Session]*link
	numbered   map[uint32]*link // by the number of our end
	live       []*link          // those that are up
	lastNumber uint32
	hints      fifo[uint32]                  // numbers of the latest links made for sightings
	kept       map[ids.Session]clock.Instant // since when
	relays     []ids.Session

	active []*link // to be served by the next Flush
	timers timers
	crowd  crowd
	outbox outbox
	pool   chunkPool
	stats  Stats

	// One buffer for each stage that a packet passes, outward and then inward.
	scratch struct{ body, sealed, forward, wrapped, unwrapped, opened [MaxPacket]byte }
}

// NewEndpoint returns an Endpoint with no links.
func NewEndpoint(config Config, host Host) *Endpoint {
	seed, session := Key(config.Seed), codec.AppendID(nil, config.Session)
	e := &Endpoint{
		host:      host,
		session:   config.Session,
		cookieKey: seed.derive(session, "cookie"),
		random:    rand.New(rand.NewChaCha8(seed.derive(session, "random"))),
		now:       1,
		crowd:     crowd{lowest: config.Session},
		links:     make(map[ids.Session]*link),
		numbered:  make(map[uint32]*link),
	}
	e.SetKeys(config.Keys)
	return e
}

func (e *Endpoint) newSalt() (salt [saltSize]byte) {
	binary.BigEndian.PutUint64(salt[:], e.random.Uint64())
	binary.BigEndian.PutUint64(salt[8:], e.random.Uint64())
	return salt
}

// Sighted gives an unproven hint that s is at addr. It starts a handshake if
// there is no link, and otherwise gives an address to try should the link fail.
func (e *Endpoint) Sighted(now clock.Instant, s ids.Session, addr netip.AddrPort) {
	e.now = now
	if !addr.IsValid() {
		return
	}
	l := e.links[s]
	if l == nil {
		if l = e.newHint(s); l == nil {
			return
		}
	}
	addr = unmapped(addr)
	isNew := l.path.sight(now, addr)
	if l.up() {
		e.follow(l, addr, isNew)
		return
	}
	if isNew {
		l.dials, l.dialAt = 0, now
		if l.hintOnly && len(e.links) > 2 {
			l.dialAt = now.Add(gatherTime)
		}
	}
	l.dialUntil = now.Add(hintLife)
	e.activate(l)
}

// follow asks for a packet from a peer that seems to have moved to addr. An
// idle link would otherwise keep, and report, the old address for ever.
func (e *Endpoint) follow(l *link, addr netip.AddrPort, isNew bool) {
	if addr == l.path.addr {
		return
	}
	if l.path.moved = l.path.moved || isNew; l.path.moved {
		probe := body{probe: true}
		e.outbox.add(addr, l.cipher.seal(e.scratch.sealed[:], kindData, probe.append(e.scratch.body[:0])))
	}
}

// SendDatagram queues a copy of msg, to be delivered at most once. It waits
// briefly for a link that is not up. One longer than MaxDatagram is lost.
func (e *Endpoint) SendDatagram(to ids.Session, msg []byte) {
	if l := e.need(to); l != nil && len(msg) <= MaxDatagram && len(l.datagrams) < maxDatagramQueue {
		l.datagrams = codec.AppendText(l.datagrams, msg)
	}
}

// Send queues a copy of msg, even before the link is up. While both sides Keep
// each other, a lane's messages arrive exactly once and in order.
func (e *Endpoint) Send(to ids.Session, lane Lane, msg []byte) error {
	if len(msg) > MaxMessage {
		return ErrTooLarge
	}
	if to == e.session {
		return ErrSelf
	}
	l := e.need(to)
	if l == nil || !l.senders[lane].hasRoom(len(msg)) {
		return ErrQueueFull
	}
	l.senders[lane].add(&e.pool, msg)
	return nil
}

// Backlog is how many bytes of a lane's messages are unacknowledged.
func (e *Endpoint) Backlog(to ids.Session, lane Lane) int {
	if l := e.links[to]; l != nil {
		return l.senders[lane].backlog
	}
	return 0
}

// Discard drops a lane's unacknowledged messages. The receiver gets some prefix
// of them, each whole, and then those that are sent later.
func (e *Endpoint) Discard(to ids.Session, lane Lane) {
	if l := e.links[to]; l != nil {
		l.senders[lane].discard(&e.pool)
		e.activate(l)
	}
}

// Keep replaces the set of sessions whose links are never forgotten.
func (e *Endpoint) Keep(sessions []ids.Session) {
	kept := make(map[ids.Session]clock.Instant, len(sessions))
	for _, s := range sessions {
		kept[s] = cmp.Or(e.kept[s], e.now)
	}
	e.kept = kept
	for _, l := range e.timers {
		if _, keep := kept[l.session]; keep != l.kept {
			l.kept, l.unkept = keep, 0
			l.dialAt = min(l.dialAt, e.now.Add(l.retryLimit()))
			e.activate(l)
		}
	}
}

// SetRelays replaces the sessions that are tried first as relays.
func (e *Endpoint) SetRelays(sessions []ids.Session) { e.relays = append(e.relays[:0], sessions...) }

// SetKeys replaces the keyring, on live links too. From now on nothing made
// from a key outside it is taken.
func (e *Endpoint) SetKeys(keys Keyring) {
	e.keys = keys.all()
	e.envelope.SetKeys(keys)
	for _, l := range e.live {
		l.cipher.setKeys(e.keys)
	}
}

// Link describes the link to s, if it is up.
func (e *Endpoint) Link(s ids.Session) (LinkInfo, bool) {
	l := e.links[s]
	if l == nil || !l.up() {
		return LinkInfo{}, false
	}
	return LinkInfo{Addr: l.path.addr, RoundTrip: l.rtt.mean, Relayed: l.path.relayed, Heard: l.heard}, true
}

// Stats returns the counters.
func (e *Endpoint) Stats() Stats { return e.stats }
