package wire

import "net/netip"

const (
	maxSpareBuffers = 2048
	maxOutbox       = 4096 // packets
	// maxIdleBuffer is the largest buffer that a link holds on to while it is empty.
	maxIdleBuffer = 16 << 10
)

// chunkPool recycles the buffers of chunks, so that an idle link holds none.
type chunkPool struct{ spare [][]byte }

func (p *chunkPool) get() []byte {
	last := len(p.spare) - 1
	if last < 0 {
		return make([]byte, 0, maxChunk)
	}
	b := p.spare[last]
	p.spare[last] = nil
	p.spare = p.spare[:last]
	return b
}

func (p *chunkPool) put(b []byte) {
	if b != nil && len(p.spare) < maxSpareBuffers {
		p.spare = append(p.spare, b[:0])
	}
}

// emptied empties b, and keeps its memory unless that is a lot.
func emptied(b []byte) []byte {
	if cap(b) > maxIdleBuffer {
		return nil
	}
	return b[:0]
}

// outbox holds finished packets until Flush hands them over. Like a socket's
// buffer, it drops what does not fit.
type outbox struct {
	packets []outgoing
	bytes   []byte
}

type outgoing struct {
	to   netip.AddrPort
	size int
}

func (o *outbox) add(to netip.AddrPort, packet []byte) {
	if len(o.packets) < maxOutbox {
		o.packets = append(o.packets, outgoing{to, len(packet)})
		o.bytes = append(o.bytes, packet...)
	}
}

func (o *outbox) drain(emit func(netip.AddrPort, []byte)) (count uint64) {
	rest := o.bytes
	for _, p := range o.packets {
		emit(p.to, rest[:p.size:p.size])
		rest = rest[p.size:]
		count++
	}
	o.packets, o.bytes = o.packets[:0], o.bytes[:0]
	return count
}

// fifo is a queue in a ring that grows.
type fifo[T any] struct {
	ring       []T // its length is a power of two
	head, size int
}

func (q *fifo[T]) at(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *fifo[T]) push(v T) {
	if q.size == len(q.ring) {
		ring := make([]T, max(2*q.size, 2))
		copy(ring[copy(ring, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = ring, 0
	}
	q.size++
	*q.at(q.size - 1) = v
}

func (q *fifo[T]) pop() T {
	var v T
	v, *q.at(0) = *q.at(0), v
	q.head = (q.head + 1) & (len(q.ring) - 1)
	if q.size--; q.size == 0 && len(q.ring) > 4*window {
		*q = fifo[T]{}
	}
	return v
}
