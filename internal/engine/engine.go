// Package engine joins the links, the roster and the lock table into one peer.
// It is a plain state machine: the daemon drives it with real sockets, a real
// disk and the real clock, and the simulator with fake ones.
package engine

import (
	"math/rand/v2"
	"net/netip"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/glob"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/inspect"
	"github.com/peer/peer/internal/locks"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

// Config describes one start of a peer.
type Config struct {
	// Key gives way to the stored keys if a rotation has replaced it.
	Key wire.Key
	// Seed is the source of all randomness. It must be secret and never used twice.
	Seed [32]byte
	// Roster's Rand is filled in from Seed.
	Roster roster.Config
	// Saved is what the disk holds.
	Saved []roster.Record
	// Meter may be nil.
	Meter api.Meter
}

// Host is the world around an Engine. Its methods must not call back in.
type Host interface {
	// Save writes a batch atomically, after earlier ones, and then calls Saved.
	Save(batch []roster.Record)
	// Renewed gives the new deadline of every hold that follows the lease.
	Renewed(until clock.Instant)
	// Linked says that a peer has proved to be live at an address.
	Linked(s ids.Session, addr netip.AddrPort)
	// Rekeyed gives the keys in use after a stage of a rotation.
	Rekeyed(keys wire.Keyring)
}

// Claim refers to one client's wait, and then its hold.
type Claim = locks.Handle

// Engine is not safe for concurrent use.
type Engine struct {
	config    roster.Config
	host      Host
	wire      *wire.Endpoint
	roster    *roster.Roster
	table     *locks.Table
	inspector *inspect.Inspector

	now     clock.Instant
	scratch []byte

	// No layer may be re-entered, so what one asks of another waits here for settle.
	changed   bool
	toSubmit  []submission
	decisions []decision
	submitted map[roster.Proposal]func(clock.Instant, error)

	sessions, relays []ids.Session
	epoch            ids.Epoch

	// saving has what to do when each outstanding Save is on the disk.
	saving []func(clock.Instant)

	givenKey     wire.Key
	keys         keyring
	rotation     *rotation
	lastRotation ids.Stamp

	operations []*operation
	stopping   bool
	leaving    bool
}

// New starts a peer from what its disk holds.
func New(now clock.Instant, config Config, host Host) (*Engine, error) {
	keys, saved, err := loadKeys(config.Key, config.Saved)
	if err != nil {
		return nil, err
	}
	random := rand.NewChaCha8(config.Seed)
	wireConfig := wire.Config{Keys: keys.Keyring, Session: config.Roster.Session}
	_, _ = random.Read(wireConfig.Seed[:]) // never fails

	e := &Engine{config: config.Roster, host: host, now: now, submitted: map[roster.Proposal]func(clock.Instant, error){}}
	e.givenKey, e.keys = config.Key, keys
	e.config.Rand = rand.New(random)
	if e.config.Lease == 0 {
		e.config.Lease = roster.DefaultLease
	}
	e.wire = wire.NewEndpoint(wireConfig, wireHost{e})
	if e.roster, err = roster.New(now, e.config, saved, rosterHost{e}); err != nil {
		return nil, err
	}
	e.table = locks.New(locks.Config{Node: e.config.Node, Name: e.config.Name, Rank: e.config.Rank, Lease: e.config.Lease, Meter: config.Meter}, e.roster, tableHost{e})
	e.inspector = inspect.New(e.config.Session, e.roster, e.table, inspectorHost{e})
	e.changed = true
	e.settle()
	return e, nil
}

// Sighted passes on discovery's hint that a peer may be at an address.
func (e *Engine) Sighted(now clock.Instant, s ids.Session, addr netip.AddrPort) {
	e.now = now
	e.wire.Sighted(now, s, addr)
}

// Packet handles one packet from the network, which it may overwrite.
func (e *Engine) Packet(now clock.Instant, from netip.AddrPort, packet []byte) {
	e.now = now
	e.wire.Receive(now, from, packet)
}

// Saved reports that the oldest outstanding Save is on the disk.
func (e *Engine) Saved(now clock.Instant) {
	e.now = now
	then := e.saving[0]
	e.saving = e.saving[1:]
	then(now)
	e.settle()
}

// Flush runs the timers that are due and emits the packets that are ready.
// Call it after any batch of other calls, and at Next.
func (e *Engine) Flush(now clock.Instant, emit func(to netip.AddrPort, packet []byte)) {
	e.now = now
	e.roster.SetThronged(e.wire.Thronged())
	if now >= e.roster.Next() {
		e.roster.Tick(now)
		e.settle()
	}
	if now >= e.table.Next() {
		e.table.Tick(now)
	}
	e.inspector.Tick(now)
	if len(e.operations) > 0 {
		e.advanceOperations()
	}
	e.settle()
	if e.stopping && !e.leaving && e.table.Drained() {
		e.leaving = true
		e.roster.Leave(now)
		e.settle()
	}
	e.wire.Hurry(e.roster.Pivotal())
	e.wire.Flush(now, emit)
}

// Next is when Flush is next needed. It may have passed.
func (e *Engine) Next() clock.Instant {
	next := min(e.wire.Next(), e.roster.Next(), e.table.Next(), e.inspector.Next())
	for _, op := range e.operations {
		next = min(next, op.wake)
	}
	return next
}

// Claim begins a wait for a lock or a leadership. It copies spec and keeps
// caller. A refusal comes either as the error or through l.
func (e *Engine) Claim(now clock.Instant, spec *api.Spec, caller *api.Caller, l api.Listener) (Claim, error) {
	e.now = now
	return e.table.Claim(now, spec, caller, l)
}

// Release cancels a wait or ends a hold. It does nothing to a claim that has ended.
func (e *Engine) Release(now clock.Instant, c Claim) {
	e.now = now
	e.table.Release(now, c)
}

// Resume takes back a reserved hold that an earlier start of this peer granted.
// The listener's Extended confirms it and Revoked ends it.
func (e *Engine) Resume(now clock.Instant, fence ids.Stamp, caller *api.Caller, l api.Listener) (Claim, error) {
	return e.table.Resume(now, fence, caller, l)
}

// List gathers the holders and waiters of the whole cluster.
func (e *Engine) List(now clock.Instant, filter api.Filter, done func(*inspect.Findings, error)) {
	err := checkPattern(filter.Pattern)
	if err == nil && !e.table.Leased(now) {
		err = e.table.NoQuorum()
	}
	if err == nil && e.inspector.Swamped() {
		err = api.Errorf(api.ErrLimit, "this peer already has its limit of %d listings under way: try again, or ask about fewer names", inspect.MaxQueued)
	}
	if err != nil {
		done(nil, err)
		return
	}
	e.inspector.Survey(now, filter.Pattern, func(_ clock.Instant, found *inspect.Findings) { done(found, nil) })
}

// Watch sends sink the current state and then each event. sink must not block.
func (e *Engine) Watch(now clock.Instant, filter api.Filter, sink func(inspect.Event)) (stop func(clock.Instant), err error) {
	if err := checkPattern(filter.Pattern); err != nil {
		return nil, err
	}
	end := e.inspector.Watch(now, filter, sink)
	return func(clock.Instant) { end() }, nil
}

func checkPattern(pattern string) error {
	if err := api.CheckText("pattern", pattern); err != nil {
		return err
	}
	if err := glob.Check(pattern); err != nil {
		return api.Errorf(api.ErrInvalid, "%v", err)
	}
	return nil
}

// Stop refuses the waiters and revokes the holds that have no ttl. Once those
// have ended the member leaves the view; reserved holds stay for the next start.
func (e *Engine) Stop(now clock.Instant) { e.stop(now, false) }

func (e *Engine) stop(now clock.Instant, forGood bool) {
	e.stopping = true
	e.table.Stop(now, forGood)
}

// Stopped reports that the process may exit.
func (e *Engine) Stopped() bool { return e.leaving && e.roster.Left() && len(e.operations) == 0 }
