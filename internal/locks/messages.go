package locks

import (
	"slices"

	"github.com/peer/peer/election"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// protocol is the first field of every message. The sender's Lamport clock
// follows, as epoch and ticks, and then the protocol's own fields. The values
// below ids.Algorithms are the mutexes'.
type protocol uint8

const (
	bullyProtocol protocol = 16 + iota
	entered                // to the coordinator: my holds and waiters have been sent
	announced              // from the coordinator: everyone has entered
	clockOnly              // see announcer
)

var viewKinds = map[protocol]string{entered: "ENTERED", announced: "COORDINATOR", clockOnly: "CLOCK"}

func (t *Table) header(p protocol) []byte {
	b := codec.AppendUint(t.packet[:0], p)
	b = codec.AppendUint(b, t.lamport.Epoch())
	return codec.AppendUint(b, t.lamport.Ticks())
}

func readHeader(r *codec.Reader) (protocol, ids.Stamp) {
	p, epoch, ticks := r.Uint[protocol](), r.Uint[ids.Epoch](), r.Uint[uint64]()
	if epoch > ids.MaxEpoch || ticks > lastTick {
		r.Fail()
	}
	return p, epoch.Start() + ids.Stamp(ticks)
}

// send transmits one message, and returns its recipient if it is to be traced.
func (t *Table) send(to ids.Member, msg []byte) *neighbour {
	t.packet = msg
	n := t.round.peers[to]
	if n == nil || n.cut {
		return nil
	}
	if t.host.Send(n.Session, msg) != nil {
		// The algorithms are safe on any prefix of a channel, but not across a gap.
		n.cut = true
		t.endRound()
	}
	if !t.tracing() {
		return nil
	}
	return n
}

func (t *Table) sendView(to ids.Member, p protocol) {
	if n := t.send(to, t.header(p)); n != nil {
		t.traceView(n, true, t.lamport, p)
	}
}

func (t *Table) sendViewToAll(p protocol) {
	for _, m := range t.round.group.Members {
		t.sendView(m, p)
	}
}

type mutexHost struct {
	table     *Table
	algorithm ids.Algorithm
}

func (h mutexHost) Send(to ids.Member, m mutex.Message) {
	t := h.table
	if n := t.send(to, m.Append(t.header(protocol(h.algorithm)), t.lamport)); n != nil {
		t.traceMutex(n, true, t.lamport, h.algorithm, m)
	}
}

func (h mutexHost) Granted(key string, ticket mutex.Ticket) { h.table.decide(key, ticket, true) }
func (h mutexHost) Denied(key string, ticket mutex.Ticket)  { h.table.decide(key, ticket, false) }

// Receive handles a message from another peer's table.
func (t *Table) Receive(now clock.Instant, from ids.Session, msg []byte) {
	t.advance(now)
	t.dispatch(from, msg)
	t.settle()
}

func (t *Table) dispatch(from ids.Session, msg []byte) {
	r := codec.NewReader(msg)
	p, stamp := readHeader(&r)
	if r.Err() != nil {
		return
	}
	if t.round == nil || stamp.Epoch() > t.round.epoch {
		t.early.keep(from, stamp.Epoch(), msg)
		return
	}
	n := t.round.sessions[from]
	if stamp.Epoch() < t.round.epoch || n == nil {
		return
	}
	t.lamport = max(t.lamport, stamp)
	t.tick()
	switch {
	case p < ids.Algorithms:
		if m := mutex.ReadMessage(&r, stamp); r.Done() == nil {
			t.traceMutex(n, false, stamp, ids.Algorithm(p), m)
			t.round.algorithms[p].Receive(n.ID, m)
		}
	case p == bullyProtocol:
		if m := election.ReadMessage(&r); r.Done() == nil {
			t.traceBully(n, false, stamp, m)
			t.round.bully.Receive(t.now, n.ID, m)
		}
	default:
		t.traceView(n, false, stamp, p)
		t.receiveView(n, p)
	}
}

func (t *Table) receiveView(from *neighbour, p protocol) {
	switch coordinator := t.round.group.Coordinator; {
	case p == entered && coordinator == t.self && !from.entered:
		from.entered = true
		t.countEntered()
	case p == announced && coordinator == from.ID && !t.round.open:
		t.open()
	}
}

// maxEarlyBytes bounds the messages kept for epochs that this member has yet to enter.
const maxEarlyBytes = 128 << 20

type earlyMessage struct {
	from  ids.Session
	epoch ids.Epoch
	body  []byte
}

type earlyMessages struct {
	messages []earlyMessage
	bytes    int
	// spoiled is the latest epoch of which a message did not fit.
	spoiled ids.Epoch
}

func (e *earlyMessages) keep(from ids.Session, epoch ids.Epoch, msg []byte) {
	const overhead = 64
	if e.bytes += len(msg) + overhead; e.bytes > maxEarlyBytes {
		e.spoiled = max(e.spoiled, epoch)
		return
	}
	e.messages = append(e.messages, earlyMessage{from, epoch, slices.Clone(msg)})
}

func (t *Table) replayEarly() {
	early := t.early
	t.early = earlyMessages{}
	if early.spoiled >= t.round.epoch {
		// A channel has a gap, so this member hears nothing until a later epoch.
		t.early.spoiled = early.spoiled
		clear(t.round.sessions)
		t.endRound()
	}
	for _, m := range early.messages {
		t.dispatch(m.from, m.body)
	}
}
