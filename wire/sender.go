package wire

import (
	"time"

	"github.com/peer/peer/internal/clock"
)

const (
	// window is how many chunks of a lane may be unacknowledged. Two full
	// windows fit Linux's default socket buffer.
	window = 32
	// maxQueue bounds the memory, in bytes, of one lane's unacknowledged messages.
	maxQueue = 2 * MaxMessage
)

// sender is the sending half of a lane.
type sender struct {
	queue      fifo[queued]
	first      uint64 // number of the chunk at the front of the queue
	inFlight   int    // how many chunks at the front have been sent
	backlog    int
	restart    bool   // the next chunk follows a discard
	sends      uint64 // counts transmissions, to order them
	lastResend uint64
	timeouts   int           // since the round trip was last known to be right
	waitFrom   clock.Instant // when the wait for an ack began
}

type queued struct {
	pieces        []byte
	payload       int
	firstSent     clock.Instant
	order         uint64 // of its latest transmission
	restart       bool
	resent        bool
	lost, arrived bool
}

func (s *sender) hasRoom(size int) bool { return s.queue.size*maxChunk+size <= maxQueue }

func (s *sender) add(pool *chunkPool, msg []byte) {
	s.backlog += len(msg)
	for p := (piece{more: true}); p.more; p.continues = true {
		size := min(len(msg), maxPiece)
		p.data, msg = msg[:size], msg[size:]
		p.more = len(msg) > 0
		if s.queue.size == s.inFlight || len(s.queue.at(s.queue.size-1).pieces)+size > maxPiece {
			s.queue.push(queued{pieces: pool.get(), restart: s.restart})
			s.restart = false
		}
		last := s.queue.at(s.queue.size - 1)
		last.pieces = p.append(last.pieces)
		last.payload += size
	}
}

func (s *sender) dropFirst(pool *chunkPool) {
	c := s.queue.pop()
	pool.put(c.pieces)
	s.backlog -= c.payload
	if s.inFlight > 0 {
		s.inFlight--
		s.first++
	}
}

func (s *sender) discard(pool *chunkPool) {
	for s.queue.size > 0 {
		s.dropFirst(pool)
		s.restart = true
	}
}

// startOver numbers the chunks from zero, for a peer that has forgotten the
// link. Those first sent before cutoff may have been delivered, and are dropped.
func (s *sender) startOver(pool *chunkPool, cutoff clock.Instant) {
	for s.inFlight > 0 && s.queue.at(0).firstSent < cutoff {
		s.dropFirst(pool)
	}
	for i := range s.inFlight {
		c := s.queue.at(i)
		*c = queued{pieces: c.pieces, payload: c.payload}
	}
	*s = sender{queue: s.queue, backlog: s.backlog}
}

// next gives the chunk to send now, if there is one and it fits in room.
func (s *sender) next(now clock.Instant, room int) chunk {
	i := 0
	for i < s.inFlight && !s.queue.at(i).lost {
		i++
	}
	if i == min(s.queue.size, window) {
		return chunk{}
	}
	c := s.queue.at(i)
	if len(c.pieces)+chunkOverhead > room {
		return chunk{}
	}
	s.sends++
	c.order = s.sends
	if c.lost {
		c.lost, c.resent = false, true
		s.lastResend = s.sends
	} else {
		c.firstSent = now
		s.inFlight++
	}
	if i == 0 {
		s.waitFrom = now
	}
	return chunk{seq: uint32(s.first) + uint32(i), restart: c.restart, resent: c.resent, pieces: c.pieces}
}

// acknowledge drops what has arrived, and marks as lost whatever was sent
// before something that arrived.
func (s *sender) acknowledge(now clock.Instant, a ack, pool *chunkPool, rtt *roundTrip) {
	next := expand(a.next, seqBits, s.first)
	if next > s.first+uint64(s.inFlight) {
		return
	}
	var latest queued
	for i := range s.inFlight {
		c, seq := s.queue.at(i), s.first+uint64(i)
		if c.arrived || seq >= next && a.ahead>>(seq-next)&1 == 0 {
			continue
		}
		c.arrived, c.lost = true, false
		s.waitFrom = now
		// A late receiver acks the original of a resent chunk. That says nothing
		// about the chunks sent in between.
		if (!c.resent || a.repaired) && c.order > latest.order {
			latest = *c
		}
	}
	for s.first < next {
		s.dropFirst(pool)
	}
	for i := range s.inFlight {
		if c := s.queue.at(i); !c.arrived && c.order < latest.order {
			c.lost = true
		}
	}
	switch {
	case latest.resent:
		s.timeouts = 0
	case latest.order > s.lastResend: // otherwise a later retransmission may have drawn this ack
		rtt.sample(now.Sub(latest.firstSent))
		s.timeouts = 0
	}
}

// deadline is when the wait for an ack ends.
func (s *sender) deadline(timeout, limit time.Duration) clock.Instant {
	if s.inFlight == 0 {
		return clock.Never
	}
	return s.waitFrom.Add(backOff(timeout, s.timeouts, limit))
}

// timeOut resends one chunk only, since the receiver may just be late. Its ack
// shows which others are lost.
func (s *sender) timeOut() {
	s.queue.at(0).lost = true
	s.timeouts++
}
