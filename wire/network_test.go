package wire

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	ms    = time.Millisecond
	never = clock.Never
)

type session = ids.Session

var testKeys = Keyring{Send: Key{1}}

// network joins Endpoints by a fake LAN on a fake clock, and records every packet.
type network struct {
	testing.TB
	random *rand.Rand
	now    clock.Instant
	nodes  []*node

	loss, duplication float64
	delay, jitter     time.Duration
	cuts              map[[2]*node]bool

	flying, recorded []flight
	lastSession      ids.Session
}

type flight struct {
	at       clock.Instant
	from, to netip.AddrPort
	packet   []byte
	lost     bool
}

// node is an Endpoint and its Host.
type node struct {
	*Endpoint
	net        *network
	addr       netip.AddrPort
	ups, gones []ids.Session
	messages   map[stream][][]byte
	datagrams  [][]byte
	onDatagram func(from ids.Session, msg []byte)
	onMessage  func(from ids.Session, msg []byte)
}

type stream struct {
	peer ids.Session
	lane Lane
}

func (n *node) LinkUp(_ clock.Instant, s ids.Session)   { n.ups = append(n.ups, s) }
func (n *node) LinkGone(_ clock.Instant, s ids.Session) { n.gones = append(n.gones, s) }

func (n *node) Datagram(_ clock.Instant, from ids.Session, msg []byte) {
	n.datagrams = append(n.datagrams, bytes.Clone(msg))
	if n.onDatagram != nil {
		n.onDatagram(from, msg)
	}
}

func (n *node) Message(_ clock.Instant, from ids.Session, lane Lane, msg []byte) {
	n.messages[stream{from, lane}] = append(n.messages[stream{from, lane}], bytes.Clone(msg))
	if n.onMessage != nil {
		n.onMessage(from, msg)
	}
}

func (n *node) from(sender *node, lane Lane) [][]byte {
	return n.messages[stream{sender.session, lane}]
}

func (n *node) send(to *node, lane Lane, msg []byte) {
	n.net.Helper()
	if err := n.Send(to.session, lane, msg); err != nil {
		n.net.Fatal(err)
	}
}

func (n *node) info(peer *node) LinkInfo {
	info, _ := n.Link(peer.session)
	return info
}

func (n *node) restart() {
	n.net.lastSession++
	config := Config{Keys: testKeys, Session: n.net.lastSession}
	binary.BigEndian.PutUint64(config.Seed[:], n.net.random.Uint64())
	*n = node{Endpoint: NewEndpoint(config, n), net: n.net, addr: n.addr, messages: map[stream][][]byte{}}
}

func address(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, byte(i >> 8), byte(i)}), 7000)
}

func newNetwork(t testing.TB, seed uint64, size int) *network {
	w := &network{
		TB: t, random: rand.New(rand.NewPCG(seed, 0)), now: clock.Instant(time.Hour),
		delay: 100 * time.Microsecond, cuts: map[[2]*node]bool{},
	}
	for i := range size {
		n := &node{net: w, addr: address(i + 1)}
		n.restart()
		w.nodes = append(w.nodes, n)
	}
	return w
}

// newCluster returns nodes that have links to each other, and keep them.
func newCluster(t testing.TB, seed uint64, size int) *network {
	w := newNetwork(t, seed, size)
	w.keepAll()
	w.sightAll()
	w.run(10 * ms)
	return w
}

func (w *network) keepAll() {
	var all []ids.Session
	for _, n := range w.nodes {
		all = append(all, n.session)
	}
	for _, n := range w.nodes {
		n.Keep(all)
	}
}

func (w *network) sightAll() {
	for _, n := range w.nodes {
		for _, other := range w.nodes {
			n.Sighted(w.now, other.session, other.addr)
		}
	}
}

func (w *network) cut(a, b *node) { w.cuts[[2]*node{a, b}], w.cuts[[2]*node{b, a}] = true, true }

func (w *network) at(addr netip.AddrPort) *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.addr == addr }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

func (w *network) flush(n *node) {
	n.Flush(w.now, func(to netip.AddrPort, packet []byte) {
		if len(packet) > MaxPacket || ForDiscovery(packet) {
			w.Fatalf("sent a packet of %d bytes that starts with %#x", len(packet), packet[0])
		}
		f := flight{from: n.addr, to: to, packet: bytes.Clone(packet)}
		f.lost = w.cuts[[2]*node{n, w.at(to)}] || w.random.Float64() < w.loss
		w.recorded = append(w.recorded, f)
		if f.lost {
			return
		}
		w.launch(f)
		if w.random.Float64() < w.duplication {
			w.launch(f)
		}
	})
	if n.Next() <= w.now {
		w.Fatal("Flush left work that is already due")
	}
}

func (w *network) launch(f flight) {
	f.at = w.now.Add(w.delay + time.Duration(w.random.Int64N(int64(w.jitter)+1)))
	w.flying = slices.Insert(w.flying, sort.Search(len(w.flying), func(i int) bool { return w.flying[i].at > f.at }), f)
}

func (w *network) deliver(f flight) {
	if n := w.at(f.to); n != nil {
		n.Receive(w.now, f.from, f.packet)
	}
}

// runUntil stops as soon as done holds, and reports whether it did within limit.
func (w *network) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now.Add(limit); ; {
		for len(w.flying) > 0 && w.flying[0].at <= w.now {
			w.deliver(w.flying[0])
			w.flying = w.flying[1:]
		}
		next := end
		for _, n := range w.nodes {
			if n.Next() <= w.now {
				w.flush(n)
			}
			next = min(next, n.Next())
		}
		if done() {
			return true
		}
		if w.now == end {
			return false
		}
		if len(w.flying) > 0 {
			next = min(next, w.flying[0].at)
		}
		w.now = next
	}
}

func (w *network) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// await fails the test unless to gets its count'th message on Locks within limit.
func (w *network) await(limit time.Duration, from, to *node, count int) {
	w.Helper()
	if !w.runUntil(limit, func() bool { return len(to.from(from, Locks)) >= count }) {
		w.Fatalf("%d of %d messages arrived within %v", len(to.from(from, Locks)), count, limit)
	}
}

// packetsDuring counts what all nodes send while f runs.
func (w *network) packetsDuring(f func()) int {
	before := len(w.recorded)
	f()
	return len(w.recorded) - before
}

// numbered makes a message of at least 4 bytes whose content follows from its number and size.
func numbered(number, size int) []byte {
	msg := binary.BigEndian.AppendUint32(make([]byte, 0, size), uint32(number))
	for i := len(msg); i < size; i++ {
		msg = append(msg, byte(number+i%251))
	}
	return msg
}

func numberOf(msg []byte) int { return int(binary.BigEndian.Uint32(msg)) }

func wantNumbers(t testing.TB, got [][]byte, want ...int) {
	t.Helper()
	var numbers []int
	for _, msg := range got {
		numbers = append(numbers, numberOf(msg))
	}
	if !slices.Equal(numbers, want) {
		t.Fatalf("got messages %v, want %v", numbers, want)
	}
}
