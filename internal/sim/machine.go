package sim

import (
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

const (
	beaconEvery = time.Second
	// maxIdleFlushes is how often a peer may ask to be woken at once before that counts as spinning.
	maxIdleFlushes = 1000
	never          = time.Duration(math.MaxInt64)
)

// Machine is one host: a clock, a disk, a peer process and its clients.
type Machine struct {
	Name   string
	Rank   ids.Rank
	Lease  time.Duration
	Expect int
	Key    wire.Key
	// DiskDelay is the longest that a write takes.
	DiskDelay time.Duration

	world   *World
	address netip.AddrPort
	rate    float64
	booted  time.Duration

	node     ids.Node
	disk     map[string][]byte
	writes   [][]roster.Record
	diskFree time.Duration

	engine  *engine.Engine // nil while the peer is down
	session ids.Session
	wake    time.Duration
	paused  bool
	backlog []func()
	clients []*Client

	leasedUntil        clock.Instant
	onRenewal, onWrite func() // ambushes
}

// Add makes a machine with an empty disk. Its peer runs once Start is called.
func (w *World) Add(expect int) *Machine {
	m := &Machine{
		Name: fmt.Sprintf("m%d", len(w.machines)), Lease: roster.DefaultLease, Expect: expect, Key: w.key, DiskDelay: time.Millisecond,
		world: w, rate: 1, booted: -w.upTo(time.Hour) - time.Second,
	}
	m.Wipe()
	w.readdress(m)
	w.machines = append(w.machines, m)
	return m
}

// Wipe empties the disk of a machine whose peer is down.
func (m *Machine) Wipe() {
	m.node, m.disk = ids.Node(m.world.rand.Uint64()|1), map[string][]byte{}
}

// Stored is how many bytes the disk holds.
func (m *Machine) Stored() (bytes int) {
	for key, value := range m.disk {
		bytes += len(key) + len(value)
	}
	return bytes
}

// Clock reads the machine's own clock.
func (m *Machine) Clock() clock.Instant {
	return clock.Instant(float64(m.world.now-m.booted) * m.rate)
}

// trueTime is when the machine's clock has reached t.
func (m *Machine) trueTime(t clock.Instant) time.Duration {
	if t == clock.Never {
		return never
	}
	return m.booted + time.Duration(math.Ceil(float64(t)/m.rate)) + 1
}

// Up reports whether the peer process exists.
func (m *Machine) Up() bool { return m.engine != nil }

// Status is the peer's status, or the zero value while it is down.
func (m *Machine) Status() api.Status {
	if m.engine == nil {
		return api.Status{}
	}
	return m.engine.Status(m.Clock())
}

// Start runs the peer, unless it runs already.
func (m *Machine) Start() {
	if m.engine != nil {
		return
	}
	w := m.world
	w.logf("%s starts", m.Name)
	m.session, m.wake, m.leasedUntil = ids.Session(w.rand.Uint64()|1), never, 0
	config := engine.Config{
		Key:    m.Key,
		Roster: roster.Config{Node: m.node, Session: m.session, Name: m.Name, Rank: m.Rank, Lease: m.Lease, Expect: m.Expect, Log: m.logger()},
	}
	w.fill(config.Seed[:])
	for _, key := range slices.Sorted(maps.Keys(m.disk)) {
		config.Saved = append(config.Saved, roster.Record{Key: key, Value: m.disk[key]})
	}
	var err error
	if m.engine, err = engine.New(m.Clock(), config, engineHost{m}); err != nil {
		w.failf("%s cannot start from its own disk: %v", m.Name, err)
		return
	}
	m.flush()
	w.beacon(m, true)
	m.keepBeaconing()
	for _, c := range slices.Clone(m.clients) {
		c.resume()
	}
}

func (m *Machine) logger() *slog.Logger {
	if m.world.Log == nil {
		return nil
	}
	trueTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Duration(slog.TimeKey, m.world.now)
		}
		return a
	}
	return slog.New(slog.NewTextHandler(m.world.Log, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: trueTime})).With("machine", m.Name)
}

func (m *Machine) keepBeaconing() {
	m.later(beaconEvery, func() {
		m.world.beacon(m, false)
		m.keepBeaconing()
	})
}

// later runs do after d, if the same peer process still exists.
func (m *Machine) later(d time.Duration, do func()) {
	session := m.session
	m.world.After(d, func() {
		if m.engine != nil && m.session == session {
			do()
		}
	})
}

// Kill ends the peer process. Its clients live on, and writes in progress may or may not land.
func (m *Machine) Kill() {
	if m.engine == nil {
		return
	}
	m.world.logf("%s's peer ends", m.Name)
	for _, batch := range m.writes[:m.world.rand.IntN(len(m.writes)+1)] {
		m.write(batch)
	}
	m.engine, m.writes, m.diskFree, m.paused, m.backlog = nil, nil, 0, false, nil
	for _, c := range slices.Clone(m.clients) {
		c.disconnect()
	}
}

// PowerOff ends the peer and its clients. The machine comes back with a new clock and address.
func (m *Machine) PowerOff() {
	m.world.logf("%s loses power", m.Name)
	m.Kill()
	for _, c := range slices.Clone(m.clients) {
		c.finish(api.ErrLost)
	}
	m.booted = m.world.now - time.Second
	m.world.readdress(m)
}

// Stop asks the peer to hand over and exit.
func (m *Machine) Stop() {
	m.world.logf("%s is told to stop", m.Name)
	m.call(func() { m.engine.Stop(m.Clock()) })
}

// Pause freezes the peer process for d. Its clock, disk and clients go on.
func (m *Machine) Pause(d time.Duration) {
	if m.engine == nil || m.paused {
		return
	}
	m.world.logf("%s pauses for %v", m.Name, d)
	m.paused = true
	m.later(d, func() {
		backlog := m.backlog
		m.paused, m.backlog = false, nil
		for _, do := range backlog {
			m.call(do)
		}
	})
}

// Do asks the peer for a change, as root. done is not called if the peer ends first.
func (m *Machine) Do(op api.Op, done func(error)) {
	m.call(func() {
		m.engine.Do(m.Clock(), op, &root, func(err error) {
			m.world.logf("%s: %+v: %v", m.Name, op, err)
			m.world.After(0, func() { done(err) })
		})
	})
}

// Call runs do on the peer's engine, as its daemon would.
func (m *Machine) Call(do func(*engine.Engine, clock.Instant)) {
	m.call(func() { do(m.engine, m.Clock()) })
}

// call enters the peer process.
func (m *Machine) call(do func()) {
	switch {
	case m.engine == nil:
	case m.paused:
		m.backlog = append(m.backlog, do)
	default:
		do()
		m.flush()
	}
}

func (m *Machine) receive(from netip.AddrPort, packet []byte) {
	m.call(func() { m.engine.Packet(m.Clock(), from, packet) })
}

func (m *Machine) flush() {
	w, now := m.world, m.Clock()
	next := now
	for i := 0; next <= now; i++ {
		if i == maxIdleFlushes {
			w.failf("%s spins: it keeps asking to be woken at once", m.Name)
			return
		}
		m.engine.Flush(now, func(to netip.AddrPort, packet []byte) { w.transmit(m, to, packet) })
		next = m.engine.Next()
	}
	if m.engine.Stopped() {
		m.Kill()
		return
	}
	if wake := m.trueTime(next); wake < m.wake {
		m.wake = wake
		m.later(wake-w.now, func() {
			if m.wake == wake {
				m.wake = never
				m.call(func() {})
			}
		})
	}
}

func (m *Machine) write(batch []roster.Record) {
	for _, r := range batch {
		if r.Value == nil {
			delete(m.disk, r.Key)
		} else {
			m.disk[r.Key] = r.Value
		}
	}
}

type engineHost struct{ *Machine }

func (h engineHost) Linked(ids.Session, netip.AddrPort) {}

func (h engineHost) Rekeyed(wire.Keyring) {}

func (h engineHost) Renewed(until clock.Instant) {
	h.leasedUntil = until
	h.spring(&h.onRenewal)
	for _, c := range h.clients {
		if c.followsLease {
			c.moveDeadline(until)
		}
	}
}

func (h engineHost) Save(batch []roster.Record) {
	m, w := h.Machine, h.world
	m.writes = append(m.writes, slices.Clone(batch))
	m.diskFree = max(m.diskFree, w.now) + w.upTo(m.DiskDelay)
	m.later(m.diskFree-w.now, func() {
		m.write(m.writes[0])
		m.writes = m.writes[1:]
		m.spring(&m.onWrite)
		m.call(func() { m.engine.Saved(m.Clock()) })
	})
}
