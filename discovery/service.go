package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/udp"
	"github.com/peer/peer/wire"
)

// errorPause keeps a loop from spinning on a socket that keeps failing.
const errorPause = 50 * time.Millisecond

// Service runs discovery for one peer. It is safe for concurrent use.
type Service struct {
	config   Config
	selector selector
	joins    []*joinTarget
	started  time.Time
	envelope *wire.Envelope
	socket   *udp.Socket
	listener net.Listener
	gossip   *gossip
	junk     atomic.Uint64

	sighted   chan struct{} // sightings has entries
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	closeOnce sync.Once

	// mu is never held across a call to Config.Sighted, the log or memberlist, nor while waiting.
	mu        sync.Mutex
	closed    bool
	directory *directory
	network   network
	sightings map[ids.Session]netip.AddrPort
	findings
}

// Start binds the peer's port and starts looking for others. The caller must
// read Socket and pass discovery's packets to Receive. An interface that is
// missing or down is waited for; it is no error.
func Start(config Config) (*Service, error) {
	selector, err := parseSelector(config.Interface)
	if err != nil {
		return nil, err
	}
	joins, err := parseJoins(config.Join, selector.loopback.IsValid())
	if err != nil {
		return nil, err
	}
	socket, listener, err := listen(selector.loopback, config.Port)
	if err != nil {
		return nil, err
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Service{
		config:     config,
		selector:   selector,
		joins:      joins,
		started:    time.Now(),
		envelope:   wire.NewEnvelope(config.Keys),
		socket:     socket,
		listener:   listener,
		sighted:    make(chan struct{}, 1),
		cancel:     cancel,
		sightings:  map[ids.Session]netip.AddrPort{},
		pathFaults: map[path]fault{},
	}
	s.directory = newDirectory(config.Session, !config.NoMulticast, s)
	s.gossip = &gossip{service: s, transport: newTransport(ctx, s), outsider: make(chan struct{}, 1)}
	if err := s.launch(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) launch(ctx context.Context) error {
	feed, _ := openChangeFeed() // without it, watchChanges polls
	changed := make(chan struct{}, 1)
	s.tasks.Go(func() { watchChanges(ctx, feed, changed) })

	b := &beaconer{Service: s, masts: map[path]*mast{}}
	b.scan()
	if err := s.gossip.start(); err != nil {
		return fmt.Errorf("cannot start gossip: %w", err)
	}
	b.openMasts()
	s.tasks.Go(func() { b.run(ctx, changed) })
	s.tasks.Go(func() { s.gossip.transport.accept(s.listener) })
	s.tasks.Go(func() { s.gossip.keepMerging(ctx) })
	s.tasks.Go(func() { s.run(ctx) })
	for _, t := range s.joins {
		s.tasks.Go(func() { s.keepJoining(ctx, t) })
	}
	return nil
}

// run drives the directory's clock, and makes the calls that must not hold the lock.
func (s *Service) run(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	logged := map[string]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.tick()
			s.logWarnings(logged)
		case <-s.sighted:
			s.mu.Lock()
			sightings := s.sightings
			s.sightings = map[ids.Session]netip.AddrPort{}
			s.mu.Unlock()
			for session, addr := range sightings {
				s.config.Sighted(session, addr)
			}
			signal(s.gossip.outsider)
		}
	}
}

func (s *Service) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.directory.tick(now)
	if s.directory.census().beaconing == 0 {
		s.noneBeaconing = now
	}
}

// Socket is the peer's one unicast socket. The caller reads it; Close closes it.
func (s *Service) Socket() *udp.Socket { return s.socket }

// Receive takes a packet for which wire.ForDiscovery holds. It does not wait, or keep the packet.
func (s *Service) Receive(from netip.AddrPort, packet []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	m, ok := s.open(now, from.Addr(), packet)
	switch {
	case !ok:
	case m.kind == kindHello && s.directory.hello(now, from, &m):
	case m.kind == kindGossip && s.directory.gossip(now, from, &m):
		s.gossip.transport.deliver(m.from, m.payload)
	default:
		s.junk.Add(1)
	}
}

// open unseals and decodes a packet, or records why it cannot.
func (s *Service) open(now clock.Instant, from netip.Addr, packet []byte) (m message, ok bool) {
	if s.closed {
		return m, false
	}
	kind, plain, err := s.envelope.Open(nil, packet)
	switch {
	case errors.Is(err, wire.ErrOtherKey):
		s.otherKeys.note(now, from)
	case errors.Is(err, wire.ErrOtherVersion):
		s.otherVersions.note(now, Neighbour{Addr: from, Version: wire.VersionOf(packet)})
	case err == nil:
		m, err = readMessage(kind, plain)
	}
	if err != nil {
		s.junk.Add(1)
	}
	return m, err == nil
}

// Confirm tells the service that a link has proved session live at addr, which
// is zero if the link is relayed. It does not wait.
func (s *Service) Confirm(session ids.Session, addr netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.directory.confirm(s.now(), session, addr)
}

// SetKeys replaces the keyring.
func (s *Service) SetKeys(keys wire.Keyring) { s.envelope.SetKeys(keys) }

// Close stops the service and closes its sockets. Sighted is not called after it returns.
func (s *Service) Close() (err error) {
	s.closeOnce.Do(func() {
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
		s.cancel()
		err = errors.Join(s.listener.Close(), s.socket.Close())
		s.tasks.Wait()
		if s.gossip.list != nil {
			err = errors.Join(err, s.gossip.list.Shutdown())
		}
	})
	return err
}

// send and sight serve the directory, so the lock is held.

func (s *Service) send(to netip.AddrPort, m *message) {
	if s.selector.loopback.IsValid() && !to.Addr().IsLoopback() {
		return
	}
	// A packet that cannot leave is one more lost packet; the directory asks again.
	_ = s.socket.SendTo(s.envelope.Seal(nil, m.kind, m.append(nil)), to)
}

func (s *Service) sight(session ids.Session, addr netip.AddrPort) {
	s.unanswered.forget(func(a announcer) bool { return a.session == session || a.addr == addr })
	s.sightings[session] = addr
	signal(s.sighted)
}

// ownAddresses needs the lock held.
func (s *Service) ownAddresses() (own []netip.AddrPort) {
	for _, addr := range s.network.addrs {
		own = append(own, netip.AddrPortFrom(addr, s.socket.Port()))
	}
	return own
}

func (s *Service) route(session ids.Session) (netip.AddrPort, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.directory.proven(session); c != nil {
		return c.route, true
	}
	return netip.AddrPort{}, false
}

func (s *Service) census() census {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.directory.census()
}

func (s *Service) now() clock.Instant { return clock.Instant(1).Add(time.Since(s.started)) }

// signal wakes the reader of c, unless it is already due to wake.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
