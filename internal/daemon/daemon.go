// Package daemon runs a peer: it gives the engine its sockets, disk and timer.
//
// One mutex guards the engine, and whoever has something for it steps it on
// their own goroutine: a caller of the API, a socket's reader, or the timer.
// What a step produces is sent after the mutex is released, by one goroutine at
// a time, which takes along what the others produce meanwhile.
package daemon

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
	"github.com/peer/peer/internal/store"
	"github.com/peer/peer/internal/udp"
	"github.com/peer/peer/roster"
)

// ErrLeft is why a peer that has left its cluster has stopped.
var ErrLeft = errors.New("the peer has left its cluster")

// Config is complete and checked. Start fills in the node and the session.
type Config struct {
	Roster    roster.Config
	Discovery discovery.Config
	DataDir   string
	// Socket may be empty, to serve only this process.
	Socket, SocketGroup string
	Log                 *slog.Logger
	Meter               api.Meter // may be nil
}

// Daemon is a running peer.
type Daemon struct {
	log       *slog.Logger
	terms     local.Terms
	store     *store.Store
	discovery *discovery.Service
	socket    *udp.Socket
	loop      *busy.Loop    // reads the socket, and the clients' claims
	server    *local.Server // nil if there is no socket
	watches   local.Quota
	until     atomic.Int64 // clock.Instant: the end of the lease

	workers sync.WaitGroup
	toSave  chan struct{}
	halted  chan struct{} // closed when the engine has taken its last step
	done    chan struct{} // closed when everything is let go
	err     error         // why it halted; read after halted
	closing error         // what went wrong in letting go; read after done

	mu       sync.Mutex
	engine   *engine.Engine // nil once halted
	now      clock.Instant
	stopping bool
	sessions map[*session]struct{}
	shared   map[ids.Stamp]*hold // the holds that a session can join
	spare    freelist.List[hold]
	unsaved  []roster.Record
	saves    int // batches in unsaved

	timer  *busy.Timer
	wakeAt clock.Instant

	emit     func(netip.AddrPort, []byte)
	outgoing outgoing // filled by steps
	sent     outgoing // belongs to the sender
	packets  udp.Batch
	sending  bool // some goroutine is the sender
	again    bool // there was a step since the sender last flushed the engine
	yielding bool
	asking   *hold // the one whose caller is inside the engine
	woken    int   // callers in this process that were given a grant, and have not claimed since
}

// Start returns once the peer is listening. It does not wait for a quorum.
func Start(cfg Config) (*Daemon, error) {
	d := &Daemon{
		log:     cfg.Log,
		watches: local.Quota{What: "watches", Total: maxWatches, PerUser: maxWatches / 2},
		toSave:  make(chan struct{}, 1), halted: make(chan struct{}), done: make(chan struct{}),
		sessions: map[*session]struct{}{}, shared: map[ids.Stamp]*hold{},
		wakeAt:  clock.Never,
		sending: true, // until there is a socket to send on
	}
	d.emit = d.packets.Add
	if err := d.acquire(cfg); err != nil {
		_ = d.letGo() // the first error is the one to act on
		return nil, err
	}
	d.mu.Lock()
	d.sending = false
	d.timer.Reset(0)
	d.mu.Unlock()
	d.workers.Go(d.receive)
	d.workers.Go(d.keepTime)
	d.workers.Go(d.save)
	if d.server != nil {
		d.server.Serve(d, d.loop)
	}
	go func() {
		<-d.halted
		d.closing = d.letGo()
		close(d.done)
	}()
	return d, nil
}

func (d *Daemon) acquire(cfg Config) (err error) {
	if d.store, err = store.Open(cfg.DataDir); err != nil {
		return err
	}
	if d.store.Copied() {
		d.log.Warn("the data directory is a copy: joining as a new node", "dir", cfg.DataDir)
	}
	if d.loop, err = busy.NewLoop(true); err != nil {
		return err
	}
	if d.timer, err = busy.NewTimer(); err != nil {
		return err
	}
	if cfg.Socket != "" {
		if d.server, err = local.Listen(cfg.Socket, cfg.SocketGroup); err != nil {
			return err
		}
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	self := ids.Session(binary.BigEndian.Uint64(random[:]) | 1)
	d.terms = local.Terms{Node: d.store.Node(), Lease: cfg.Roster.Lease}

	setup := engine.Config{Key: cfg.Discovery.Keys.Send, Roster: cfg.Roster, Saved: d.store.Records(), Meter: cfg.Meter}
	setup.Roster.Node, setup.Roster.Session, setup.Roster.Log = d.terms.Node, self, d.log
	_, _ = rand.Read(setup.Seed[:])
	d.now = clock.Now()
	if d.engine, err = engine.New(d.now, setup, (*host)(d)); err != nil {
		return err
	}

	cfg.Discovery.Keys = d.engine.Keys()
	cfg.Discovery.Session, cfg.Discovery.Log, cfg.Discovery.Sighted = self, d.log, d.sighted
	if d.discovery, err = discovery.Start(cfg.Discovery); err != nil {
		return err
	}
	d.socket = d.discovery.Socket()
	return nil
}

// letGo frees whatever was acquired. The data directory goes last, so that the
// next peer to get it finds the socket and the port free too.
func (d *Daemon) letGo() error {
	var errs []error
	if d.loop != nil {
		d.loop.Close()
	}
	if d.server != nil {
		errs = append(errs, d.server.Close())
	}
	if d.discovery != nil {
		errs = append(errs, d.discovery.Close())
	}
	d.workers.Wait()
	if d.timer != nil {
		errs = append(errs, d.timer.Close())
	}
	if d.store != nil {
		errs = append(errs, d.store.Close())
	}
	return errors.Join(errs...)
}

// stopMargin is how long past a lease a stopping peer waits for the others to let it go.
const stopMargin = time.Second

// Stop hands over to the other peers and lets everything go. Holds that are not
// reserved get until their deadline, at most a lease, to end.
func (d *Daemon) Stop() error {
	if d.enter() {
		if !d.stopping {
			d.stopping = true
			d.engine.Stop(d.now)
		}
		d.leave()
	}
	select {
	case <-d.halted:
	case <-time.After(d.terms.Lease + stopMargin):
		d.fail(local.ErrClosed)
	}
	<-d.done
	return d.closing
}

// Done is closed once the peer has stopped and let everything go.
func (d *Daemon) Done() <-chan struct{} { return d.done }

// Err says why the peer has stopped. It is valid once Done is closed.
func (d *Daemon) Err() error { return d.err }

// Terms implements local.Peer.
func (d *Daemon) Terms() local.Terms { return d.terms }

// fail stops the peer at once, as a crash would.
func (d *Daemon) fail(err error) {
	if d.enter() {
		d.halt(err)
		d.mu.Unlock()
	}
}

// halt is called with the mutex held.
func (d *Daemon) halt(err error) {
	d.engine, d.err = nil, err
	for s := range d.sessions {
		s.detach(d.errHalted())
	}
	for _, h := range d.shared {
		h.stopLingering()
	}
	close(d.halted)
}

// errHalted is what callers get from a peer that has halted.
func (d *Daemon) errHalted() error {
	if errors.Is(d.err, api.ErrClosed) {
		return api.Errorf(api.ErrNoPeer, "the peer has stopped: start it again")
	}
	return api.Errorf(api.ErrNoPeer, "the peer has stopped: %v", d.err)
}
