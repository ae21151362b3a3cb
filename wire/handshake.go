package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// step is one of a handshake's four messages. Each answers the one before.
type step uint8

const (
	stepHello     step = iota // answered without keeping state: it may be a replay
	stepChallenge             // proves that the responder is live
	stepOffer                 // proves that the dialler is live, and names its end
	stepAccept                // names the responder's end
)

// cookie lets its issuer check, with no state, that a message answers one of
// its own from a moment ago.
type cookie struct {
	issued clock.Instant
	mac    [16]byte
}

type handshake struct {
	step         step
	from         linkEnd // only the session, before stepOffer
	to           ids.Session
	cookie, echo cookie
	age          time.Duration // for at least this long the sender has had no other end
}

func (h *handshake) append(dst []byte) []byte {
	dst = h.from.append(codec.AppendUint(dst, h.step))
	dst = codec.AppendID(dst, h.to)
	for _, c := range [...]cookie{h.cookie, h.echo} {
		dst = append(codec.AppendID(dst, uint64(c.issued)), c.mac[:]...)
	}
	return codec.AppendID(dst, uint64(h.age))
}

func (h *handshake) read(plain []byte) bool {
	r := codec.NewReader(plain)
	h.step = r.Uint[step]()
	h.from.session, h.from.number = r.ID[ids.Session](), readWord(&r)
	copy(h.from.salt[:], r.Take(saltSize))
	h.to = r.ID[ids.Session]()
	for _, c := range [...]*cookie{&h.cookie, &h.echo} {
		c.issued = clock.Instant(r.ID[uint64]())
		copy(c.mac[:], r.Take(len(c.mac)))
	}
	h.age = time.Duration(r.ID[uint64]())
	return r.Done() == nil && h.step <= stepAccept && h.age >= 0
}

func (e *Endpoint) cookieFor(peer ids.Session, issued clock.Instant) cookie {
	mac := hmac.New(sha256.New, e.cookieKey[:])
	mac.Write(codec.AppendID(codec.AppendID(nil, peer), uint64(issued)))
	return cookie{issued, [16]byte(mac.Sum(nil))}
}

func (e *Endpoint) answersUs(now clock.Instant, h *handshake) bool {
	want := e.cookieFor(h.from.session, h.echo.issued)
	return hmac.Equal(want.mac[:], h.echo.mac[:]) && now.Sub(h.echo.issued) < cookieLife
}

func (e *Endpoint) sealHandshake(now clock.Instant, h handshake) []byte {
	h.from.session, h.cookie = e.session, e.cookieFor(h.to, now)
	return e.envelope.seal(e.scratch.sealed[:0], kindHandshake, e.newSalt(), h.append(e.scratch.body[:0]))
}

// dial starts a handshake, and sets when to start the next.
func (e *Endpoint) dial(now clock.Instant, l *link, first, limit time.Duration) {
	l.dialAt = now.Add(backOff(e.stretch(first), l.dials, limit))
	l.dials++
	e.transmit(now, l, e.sealHandshake(now, handshake{step: stepHello, to: l.session}), true)
}

func (e *Endpoint) receiveHandshake(now clock.Instant, from route, packet []byte) bool {
	_, plain, err := e.envelope.Open(e.scratch.opened[:0], packet)
	switch {
	case errors.Is(err, ErrOtherKey):
		e.stats.OtherKey++
	case errors.Is(err, ErrOtherVersion):
		e.stats.OtherVersion++
	}
	var h handshake
	if err != nil || !h.read(plain) || h.to != e.session || h.from.session == e.session {
		return false
	}
	reply := handshake{step: h.step + 1, to: h.from.session, echo: h.cookie}
	if h.step == stepHello {
		e.sendBy(from, reply.to, e.sealHandshake(now, reply))
		return true
	}
	if !e.answersUs(now, &h) {
		return false
	}
	l := e.need(h.from.session)
	// Going back to an earlier end would use its keys, and their nonces, again.
	if l == nil || h.step >= stepOffer && l.up() && h.from != l.cipher.remote && h.from.number <= l.cipher.remote.number {
		return false
	}
	l.heard = now
	e.crowd.sample(now, now.Sub(h.echo.issued))
	if h.step != stepAccept {
		reply.from, reply.age = l.local, now.Sub(l.since)
		e.sendBy(from, reply.to, e.sealHandshake(now, reply))
	}
	switch {
	case h.step >= stepOffer && (!l.up() || h.from != l.cipher.remote):
		e.pair(now, l, &h, from)
	case !l.up(): // the peer is live, so a failure now is only loss: retry soon
		l.dials, l.dialAt, l.dialUntil = 0, now.Add(e.stretch(2*firstDialRetry)), now.Add(hintLife)
		l.path.viaAsked = 0
	}
	return true
}

// pair joins our end of a link to a new end at the peer.
func (e *Endpoint) pair(now clock.Instant, l *link, h *handshake, from route) {
	wasUp := l.up()
	l.cipher = &linkCipher{local: l.local, remote: h.from}
	l.cipher.setKeys(e.keys)
	l.path = path{addr: from.addr, sighted: l.path.sighted, relayed: from.via != nil, via: from.via}
	l.rtt.guess(now.Sub(h.echo.issued))
	l.dials, l.dialAt = 0, 0
	if !wasUp {
		e.live = append(e.live, l)
		e.host.LinkUp(now, l.session)
		return
	}
	// The peer forgot its old end, after hearing nothing for forgetAfter. So
	// what we first sent since the middle of that silence was not delivered.
	cutoff := now.Add(-h.age - h.age/100 - forgetAfter/2)
	for lane := range lanes {
		l.senders[lane].startOver(&e.pool, cutoff)
		l.receivers[lane] = receiver{}
	}
}
