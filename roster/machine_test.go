package roster

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// machine is one roster with its clock, disk and links. It is the roster's Host.
type machine struct {
	*Roster // nil while it is off
	w       *world
	config  Config
	rate    float64
	stored  map[string][]byte
	fsync   time.Duration
	saves   int
	// stuckAt, if not zero, is the last epoch that the lock layer enters.
	stuckAt ids.Epoch

	timer    clock.Instant
	met      map[ids.Session]bool
	streams  map[ids.Session][][]byte
	sentTo   map[ids.Session]bool
	outcomes map[Proposal]error
	checked  [2]uint64
	// lapses counts the times that a holder here would have had to begin stopping.
	lapses int
	held   Lease
}

func (m *machine) clock() clock.Instant {
	return clock.Instant(time.Hour) + clock.Instant(float64(m.w.now)*m.rate)
}

func (m *machine) ready() bool { return m.Roster != nil && m.clock() < m.Lease().Until }

func (m *machine) records() []Record {
	var records []Record
	for _, key := range slices.Sorted(maps.Keys(m.stored)) {
		records = append(records, Record{Key: key, Value: m.stored[key]})
	}
	return records
}

func (m *machine) start() *machine {
	w := m.w
	m.config.Session, m.config.Rand = ids.Session(w.rand.Uint64()), rand.New(rand.NewPCG(w.rand.Uint64(), 2))
	r, err := New(m.clock(), m.config, m.records(), m)
	if err != nil {
		w.fatalf("%s: %v", m.config.Name, err)
	}
	m.Roster, m.timer, m.held, m.lapses = r, clock.Never, Lease{}, 0
	m.met, m.streams, m.outcomes = map[ids.Session]bool{}, map[ids.Session][][]byte{}, map[Proposal]error{}
	m.sentTo = map[ids.Session]bool{}
	w.running[m.config.Session] = m
	m.call(r, func() {})
	for _, other := range w.others(m) {
		m.link(other, r, other.Roster)
	}
	return m
}

func (m *machine) link(other *machine, mine, theirs *Roster) {
	w := m.w
	w.after(5*ms+w.latency(), func() {
		switch {
		case m.Roster != mine || other.Roster != theirs:
		case w.cut[[2]*machine{m, other}] || w.cut[[2]*machine{other, m}]:
			w.after(100*ms, func() { m.link(other, mine, theirs) })
		default:
			m.met[other.config.Session], other.met[m.config.Session] = true, true
			m.call(mine, func() { m.Meet(m.clock(), other.config.Session) })
			other.call(theirs, func() { other.Meet(other.clock(), m.config.Session) })
		}
	})
}

// crash loses whatever is not on disk yet.
func (m *machine) crash() {
	session := m.config.Session
	delete(m.w.running, session)
	m.Roster = nil
	for _, other := range m.w.on() {
		r := other.Roster
		m.w.after(time.Minute, func() { other.call(r, func() { other.Part(other.clock(), session) }) })
	}
}

// call runs f if the machine still runs r, then checks it and sets its timer.
func (m *machine) call(r *Roster, f func()) {
	if m.Roster != r {
		return
	}
	f()
	m.check()
	m.w.packets += len(m.sentTo)
	clear(m.sentTo)
	if next := m.Next(); next < m.timer {
		m.timer = next
		m.w.after(max(time.Duration(float64(next.Sub(m.clock()))/m.rate), 0)+10*time.Microsecond, func() {
			if m.Roster == r && m.timer == next {
				m.timer = clock.Never
				m.call(r, func() { m.Tick(m.clock()) })
			}
		})
	}
}

func (m *machine) check() {
	w, v := m.w, m.View()
	if m.held.Until != 0 && m.clock() >= m.held.Until.Add(-m.config.Lease/5) {
		m.lapses++
	}
	m.held = m.Lease()
	if v == nil {
		return
	}
	if m.stuckAt == 0 {
		m.Entered(v.Epoch)
	}
	if m.Self() != 0 {
		record := w.leaseOf(v.Cluster, m.Self())
		record.holder, record.session, record.lease = m, m.config.Session, m.Lease()
		if record.removed && m.ready() {
			w.fatalf("%s got a lease after its expulsion", m.config.Name)
		}
	}
	at := [2]uint64{uint64(v.Cluster), v.Version}
	if at == m.checked {
		return
	}
	m.checked = at
	summary := fmt.Sprint(v.Epoch, len(v.Members), m.state.lastMember, v.Voters, v.Policies, len(v.Reservations), len(v.Periods), m.state.clock)
	if seen, ok := w.views[at]; ok {
		if seen != summary {
			w.fatalf("version %d is both %s and %s", v.Version, seen, summary)
		}
		return
	}
	w.views[at] = summary
	for who, record := range w.leases {
		if _, in := v.Member(who.member); in || who.cluster != v.Cluster || who.member > m.state.lastMember || record.removed {
			continue
		}
		record.removed = true
		// A crashed peer's holders may still be running on its last lease.
		if record.holder != nil && record.holder.clock() < record.lease.Until {
			w.fatalf("%s was expelled with %v of its lease left", record.holder.config.Name, record.lease.Until.Sub(record.holder.clock()))
		}
	}
	for _, member := range v.Members {
		w.leaseOf(v.Cluster, member.ID)
	}
}

func (w *world) leaseOf(cluster ids.Cluster, member ids.Member) *leaseRecord {
	who := incarnation{cluster, member}
	if w.leases[who] == nil {
		w.leases[who] = new(leaseRecord)
	}
	return w.leases[who]
}

func (m *machine) submit(c Command) (id Proposal) {
	m.call(m.Roster, func() { id = m.Submit(m.clock(), c) })
	return id
}

// do submits a command and waits for its outcome.
func (m *machine) do(c Command) error {
	m.w.t.Helper()
	id := m.submit(c)
	m.w.await(fmt.Sprintf("outcome of %T", c), 10*time.Second, func() bool { _, ok := m.outcomes[id]; return ok })
	return m.outcomes[id]
}

func (m *machine) must(c Command) {
	m.w.t.Helper()
	if err := m.do(c); err != nil {
		m.w.fatalf("%T: %v", c, err)
	}
}

// stop leaves the view and exits, and returns how long that took.
func (m *machine) stop() time.Duration {
	m.w.t.Helper()
	m.call(m.Roster, func() { m.Leave(m.clock()) })
	took := m.w.await("end of a leave", time.Second, m.Left)
	m.crash()
	return took
}

func (m *machine) transmit(to *machine, msg []byte, deliver func()) {
	var f frame
	if m.w.intercept == nil || decode(msg, &f) != nil || !m.w.intercept(m, to, f.message, deliver) {
		deliver()
	}
}

func (m *machine) SendDatagram(session ids.Session, msg []byte) {
	w, to, from := m.w, m.w.running[session], m.config.Session
	if len(msg) > maxDatagram {
		w.fatalf("a datagram of %d bytes", len(msg))
	}
	m.sentTo[session] = true
	w.bytes += len(msg)
	if to == nil || !m.met[session] || w.cut[[2]*machine{m, to}] {
		return
	}
	msg, r := bytes.Clone(msg), to.Roster
	deliver := func() {
		w.after(w.latency(), func() { to.call(r, func() { to.Receive(to.clock(), from, msg) }) })
	}
	if w.rand.Float64() >= w.loss {
		m.transmit(to, msg, deliver)
	}
	if w.rand.Float64() < w.duplication {
		w.after(time.Duration(w.rand.Int64N(int64(2*lease))), deliver)
	}
}

func (m *machine) SendBulk(session ids.Session, msg []byte) {
	m.w.bytes += len(msg)
	if m.streams[session] = append(m.streams[session], bytes.Clone(msg)); len(m.streams[session]) == 1 {
		m.pump(m.Roster, session, m.w.latency())
	}
}

func (m *machine) pump(r *Roster, session ids.Session, wait time.Duration) {
	w := m.w
	w.after(wait, func() {
		to := w.running[session]
		switch {
		case m.Roster != r || to == nil:
		case !m.met[session] || w.cut[[2]*machine{m, to}] || w.rand.Float64() < w.loss:
			m.pump(r, session, 20*ms)
		default:
			msg, from, theirs := m.streams[session][0], m.config.Session, to.Roster
			if m.streams[session] = m.streams[session][1:]; len(m.streams[session]) > 0 {
				m.pump(r, session, w.latency())
			}
			m.transmit(to, msg, func() { to.call(theirs, func() { to.Receive(to.clock(), from, msg) }) })
		}
	})
}

func (m *machine) Save(batch []Record) {
	r := m.Roster
	m.saves++
	m.w.after(m.fsync, func() {
		m.call(r, func() {
			for _, record := range batch {
				if m.stored[record.Key] = record.Value; record.Value == nil {
					delete(m.stored, record.Key)
				}
				m.w.noteFounding(record)
			}
			m.Saved(m.clock())
		})
	})
}

func (w *world) noteFounding(record Record) {
	var l lineage
	if record.Key != keyLineage || decode(record.Value, &l) != nil || w.severalClusters {
		return
	}
	if first := l[len(l)-1]; w.founded != 0 && first != w.founded {
		w.fatalf("two clusters were founded")
	} else {
		w.founded = first
	}
}

func (m *machine) Changed() {}

func (m *machine) Decided(id Proposal, err error) {
	if _, twice := m.outcomes[id]; twice {
		m.w.fatalf("proposal %d was decided twice", id)
	}
	m.outcomes[id] = err
}
