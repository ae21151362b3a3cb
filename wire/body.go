package wire

import (
	"encoding/binary"

	"github.com/peer/peer/internal/codec"
)

// The bits of a body's first byte.
const (
	flagHeardDirect = 1 << iota
	flagHeard
	flagProbe
	flagDatagrams
	flagAck                      // shifted left by the lane
	flagChunk = flagAck << lanes // likewise
)

const (
	// seqBits is how much of a chunk's number is sent. Two flags fill the word.
	seqBits = 30

	maxAck        = 4 + 4
	lengthSize    = 2
	chunkOverhead = 4 + lengthSize
	// bodyRoom is what is left for datagrams and chunks, whatever the acks take.
	bodyRoom = maxBody - 1 - lanes*maxAck
	maxChunk = bodyRoom - chunkOverhead
	maxPiece = maxChunk - lengthSize
)

// body is the content of a data packet.
type body struct {
	heardDirect bool // the receiver's packets have just arrived directly
	heard       bool // they have just arrived by some route
	probe       bool // the sender wants a packet back, even an empty one
	acks        [lanes]ack
	datagrams   []byte // each with its length
	chunks      [lanes]chunk
}

// ack is what the receiver of a lane holds.
type ack struct {
	present  bool
	next     uint32 // low bits of the first chunk that it lacks
	ahead    uint32 // bit i: it has chunk next+i
	repaired bool   // the last chunk that was new to it was a retransmission
}

// chunk is the unit that a lane numbers and retransmits.
type chunk struct {
	seq     uint32 // low bits
	restart bool   // earlier chunks were discarded: do not wait for them
	resent  bool
	pieces  []byte // empty if there is no chunk
}

// piece is a message, or a fragment of one.
type piece struct {
	continues bool // it is not the first
	more      bool // it is not the last
	data      []byte
}

func bit(set bool, value uint32) uint32 {
	if set {
		return value
	}
	return 0
}

func (b *body) hasChunk() bool { return len(b.chunks[Locks].pieces)+len(b.chunks[Bulk].pieces) > 0 }

func (b *body) hasPayload() bool { return len(b.datagrams) > 0 || b.hasChunk() }

func (b *body) append(dst []byte) []byte {
	flags := bit(b.heardDirect, flagHeardDirect) | bit(b.heard, flagHeard) |
		bit(b.probe, flagProbe) | bit(len(b.datagrams) > 0, flagDatagrams)
	for lane := range lanes {
		flags |= bit(b.acks[lane].present, flagAck<<lane) | bit(len(b.chunks[lane].pieces) > 0, flagChunk<<lane)
	}
	dst = append(dst, byte(flags))
	for _, a := range b.acks {
		if a.present {
			dst = binary.BigEndian.AppendUint32(dst, a.next<<2|bit(a.repaired, 2)|bit(a.ahead != 0, 1))
			if a.ahead != 0 {
				dst = binary.BigEndian.AppendUint32(dst, a.ahead)
			}
		}
	}
	if len(b.datagrams) > 0 {
		dst = codec.AppendText(dst, b.datagrams)
	}
	for lane, c := range b.chunks {
		if len(c.pieces) == 0 {
			continue
		}
		dst = binary.BigEndian.AppendUint32(dst, c.seq<<2|bit(c.restart, 2)|bit(c.resent, 1))
		if chunkFollows(flags, lane) {
			dst = codec.AppendLen(dst, len(c.pieces))
		}
		dst = append(dst, c.pieces...)
	}
	return dst
}

// chunkFollows is false for the last chunk, which needs no length.
func chunkFollows(flags uint32, lane int) bool { return flags >= flagChunk<<(lane+1) }

// read checks all of plain, so that nothing of a malformed body is acted on.
// The result aliases plain.
func (b *body) read(plain []byte) bool {
	if len(plain) == 0 {
		return false
	}
	flags, r := uint32(plain[0]), codec.NewReader(plain[1:])
	*b = body{heardDirect: flags&flagHeardDirect != 0, heard: flags&flagHeard != 0, probe: flags&flagProbe != 0}
	for lane := range lanes {
		if flags&(flagAck<<lane) != 0 {
			word := readWord(&r)
			b.acks[lane] = ack{present: true, next: word >> 2, repaired: word&2 != 0}
			if word&1 != 0 {
				b.acks[lane].ahead = readWord(&r)
			}
		}
	}
	if flags&flagDatagrams != 0 {
		b.datagrams = r.Bytes()
		each := codec.NewReader(b.datagrams)
		for len(each.Rest()) > 0 {
			each.Bytes()
		}
		if each.Err() != nil {
			return false
		}
	}
	for lane := range lanes {
		if flags&(flagChunk<<lane) == 0 {
			continue
		}
		word := readWord(&r)
		size := len(r.Rest())
		if chunkFollows(flags, lane) {
			size = r.Len()
		}
		b.chunks[lane] = chunk{seq: word >> 2, restart: word&2 != 0, resent: word&1 != 0, pieces: r.Take(size)}
		if !validPieces(b.chunks[lane].pieces) {
			return false
		}
	}
	return r.Done() == nil
}

func readWord(r *codec.Reader) uint32 {
	if b := r.Take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func validPieces(pieces []byte) bool {
	r := codec.NewReader(pieces)
	for len(r.Rest()) > 0 {
		readPiece(&r)
	}
	return r.Err() == nil && len(pieces) > 0 && len(pieces) <= maxChunk
}

func (p piece) append(dst []byte) []byte {
	return append(codec.AppendUint(dst, uint32(len(p.data))<<2|bit(p.continues, 2)|bit(p.more, 1)), p.data...)
}

func readPiece(r *codec.Reader) piece {
	head := r.Uint[uint32]()
	return piece{continues: head&2 != 0, more: head&1 != 0, data: r.Take(int(head >> 2))}
}
