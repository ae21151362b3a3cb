package sim

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"
)

// path is one direction between two machines.
type path struct{ from, to *Machine }

type network struct {
	delay, jitter   time.Duration
	loss, duplicate float64
	// late is the chance that a packet is also delivered seconds afterwards.
	late  float64
	cuts  map[path]int
	clogs map[path]time.Duration // packets wait until this time

	// Every packet waits for one processor, which it keeps for cost.
	cost, busyUntil time.Duration

	addresses     map[netip.AddrPort]*Machine
	lastAddress   uint32
	packets, size int
}

// Traffic is how many packets and bytes have been sent.
func (w *World) Traffic() (packets, bytes int) { return w.net.packets, w.net.size }

// SetLoss drops that share of all packets.
func (w *World) SetLoss(share float64) { w.net.loss = share }

// ShareProcessor makes all packets queue for one processor that spends cost on
// each, as when many peers run on a small host. The more they send, the later it all is.
func (w *World) ShareProcessor(cost time.Duration) { w.net.cost = cost }

// Cut drops everything from one group to the other, until heal is called.
func (w *World) Cut(from, to []*Machine) (heal func()) {
	change := func(by int) {
		for _, a := range from {
			for _, b := range to {
				w.net.cuts[path{a, b}] += by
			}
		}
	}
	change(1)
	return func() { change(-1) }
}

// Isolate cuts a group off from all other machines, both ways.
func (w *World) Isolate(group ...*Machine) (heal func()) {
	rest := slices.DeleteFunc(slices.Clone(w.machines), func(m *Machine) bool { return slices.Contains(group, m) })
	out, in := w.Cut(group, rest), w.Cut(rest, group)
	return func() { out(); in() }
}

// readdress gives a machine an address that none has had.
func (w *World) readdress(m *Machine) {
	if w.net.addresses == nil {
		w.net.addresses = map[netip.AddrPort]*Machine{}
	}
	delete(w.net.addresses, m.address)
	w.net.lastAddress++
	n := w.net.lastAddress
	m.address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}), 7000)
	w.net.addresses[m.address] = m
}

func (w *World) transmit(from *Machine, addr netip.AddrPort, packet []byte) {
	w.net.packets++
	w.net.size += len(packet)
	var when [8]byte
	binary.BigEndian.PutUint64(when[:], uint64(w.now))
	_, _ = w.digest.Write(when[:])
	_, _ = w.digest.Write(packet)

	to := w.net.addresses[addr]
	if to == nil || !w.carries(from, to) {
		return
	}
	source := from.address
	deliver := func(extra time.Duration) {
		packet := slices.Clone(packet)
		w.net.busyUntil = max(w.net.busyUntil, w.now) + w.net.cost
		wait := max(w.net.busyUntil, w.net.clogs[path{from, to}]) - w.now
		w.After(wait+extra+w.net.delay+w.upTo(w.net.jitter), func() { to.receive(source, packet) })
	}
	deliver(0)
	if w.chance(w.net.duplicate) {
		deliver(0)
	}
	if w.chance(w.net.late) {
		deliver(w.upTo(3 * time.Second))
	}
}

func (w *World) carries(from, to *Machine) bool {
	return w.net.cuts[path{from, to}] == 0 && !w.chance(w.net.loss)
}

// beacon stands in for discovery: it tells those who can hear where a machine is.
func (w *World) beacon(from *Machine, answer bool) {
	for _, to := range w.machines {
		w.sight(from, to)
		if answer {
			w.sight(to, from)
		}
	}
}

func (w *World) sight(from, to *Machine) {
	if from != to && from.engine != nil && w.carries(from, to) {
		session, address := from.session, from.address
		w.After(w.net.delay, func() { to.call(func() { to.engine.Sighted(to.Clock(), session, address) }) })
	}
}
