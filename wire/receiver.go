package wire

import "github.com/peer/peer/internal/codec"

// ackEvery is how many chunks may arrive before an ack goes without delay.
const ackEvery = window / 4

// receiver is the receiving half of a lane.
type receiver struct {
	next     uint64          // number of the first chunk that is missing
	ahead    uint32          // bit i: chunk next+i waits in early
	early    *[window][]byte // by number; made on first use
	unacked  int
	repaired bool

	assembling bool
	partial    []byte
}

// take delivers the messages that c completes. It reports whether the sender
// needs the ack at once.
func (r *receiver) take(c chunk, pool *chunkPool, deliver func([]byte)) (urgent bool) {
	r.unacked++
	seq := expand(c.seq, seqBits, r.next)
	if seq < r.next {
		return true
	}
	if c.restart {
		for r.ahead != 0 && r.next < seq {
			pool.put(r.advance())
		}
		r.next = seq
	}
	if gap := seq - r.next; gap > 0 {
		if gap < window && r.ahead>>gap&1 == 0 {
			if r.early == nil {
				r.early = new([window][]byte)
			}
			r.early[seq%window] = append(pool.get(), c.pieces...)
			r.ahead |= 1 << gap
			r.repaired = c.resent
		}
		return true
	}
	urgent = r.ahead != 0 || c.resent || r.unacked >= ackEvery
	r.repaired = c.resent
	pool.put(r.advance())
	r.unpack(c.pieces, deliver)
	for r.ahead&1 != 0 {
		pieces := r.advance()
		r.unpack(pieces, deliver)
		pool.put(pieces)
	}
	return urgent
}

// advance moves past the next chunk, and returns it if it came early.
func (r *receiver) advance() (pieces []byte) {
	if r.ahead&1 != 0 {
		pieces, r.early[r.next%window] = r.early[r.next%window], nil
	}
	r.ahead >>= 1
	r.next++
	return pieces
}

// unpack drops a message whose first or last fragments the sender discarded.
func (r *receiver) unpack(pieces []byte, deliver func([]byte)) {
	for reader := codec.NewReader(pieces); len(reader.Rest()) > 0; {
		p := readPiece(&reader)
		if !p.continues {
			r.assembling, r.partial = p.more, emptied(r.partial)
			if !p.more {
				deliver(p.data)
			}
		}
		if !r.assembling {
			continue
		}
		fits := len(r.partial)+len(p.data) <= MaxMessage
		if fits {
			r.partial = append(r.partial, p.data...)
			if !p.more {
				deliver(r.partial)
			}
		}
		if !fits || !p.more {
			r.assembling, r.partial = false, emptied(r.partial)
		}
	}
}

func (r *receiver) ack() ack {
	r.unacked = 0
	return ack{present: true, next: uint32(r.next), ahead: r.ahead, repaired: r.repaired}
}
