package discovery

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"time"
)

const (
	// Beacons follow the start, or a change of network, after gaps that double
	// from firstBeaconGap up to the interval.
	firstBeaconGap    = 25 * time.Millisecond
	minBeaconInterval = 2 * time.Second

	// crowd is how many peers end the burst. Each beacon wakes every peer, and gossip reaches any it missed.
	crowd = 6

	// settleTime gathers a run of interface changes into one scan.
	settleTime = 50 * time.Millisecond

	// rescanInterval is how often interfaces are listed where the system does not announce changes.
	rescanInterval = 2 * time.Second
)

// beaconInterval grows with the cluster, so that each peer hears about five beacons a second at most.
func beaconInterval(peers int) time.Duration {
	return max(minBeaconInterval, time.Duration(peers)*200*time.Millisecond)
}

// beaconer follows the interfaces and sends beacons on them. One goroutine owns it.
type beaconer struct {
	*Service
	masts     map[path]*mast
	round     int // since the last change
	announced time.Time
}

func (b *beaconer) run(ctx context.Context, changed <-chan struct{}) {
	defer func() {
		for _, m := range b.masts {
			m.close()
		}
	}()
	next := time.NewTimer(0)
	defer next.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			sleep(ctx, settleTime)
			if moved, opened := b.scan(), b.openMasts(); moved || opened {
				b.round = 0
				next.Reset(0)
			}
		case <-next.C:
			if !b.config.NoMulticast {
				b.openMasts()
				next.Reset(b.announce())
			}
		}
	}
}

// watchChanges signals each change of the interfaces until ctx ends.
func watchChanges(ctx context.Context, feed *os.File, changed chan<- struct{}) {
	if feed == nil {
		for sleep(ctx, rescanInterval) {
			signal(changed)
		}
		return
	}
	defer context.AfterFunc(ctx, func() { _ = feed.SetReadDeadline(time.Now()) })()
	defer feed.Close()
	var discard [1]byte // the rest of the message is dropped; that it came is enough
	for ctx.Err() == nil {
		if _, err := feed.Read(discard[:]); err != nil {
			sleep(ctx, errorPause) // an overrun, which means a change too
		}
		signal(changed)
	}
}

// scan lists the interfaces and reports whether the addresses in use have changed.
func (b *beaconer) scan() bool {
	devices, err := listDevices()
	n := b.selector.choose(devices)

	b.mu.Lock()
	if b.scanError = err; err != nil {
		b.mu.Unlock()
		return false
	}
	moved := !slices.Equal(n.addrs, b.network.addrs) || !slices.Equal(n.paths, b.network.paths)
	b.network = n
	if moved {
		b.directory.move(b.now(), b.ownAddresses())
	}
	b.mu.Unlock()

	if moved {
		b.gossip.readvertise()
	}
	return moved
}

// openMasts makes the masts match the paths, and reports whether it opened any.
// Opening fails, for one, while an IPv6 address is still being checked for duplicates.
func (b *beaconer) openMasts() (opened bool) {
	if b.config.NoMulticast {
		return false
	}
	paths := b.network.paths // only this goroutine writes it
	for p, m := range b.masts {
		if !slices.Contains(paths, p) {
			m.close()
			delete(b.masts, p)
		}
	}
	for _, p := range paths {
		if b.masts[p] != nil {
			continue
		}
		m, err := openMast(p)
		b.notePath(p, err)
		if err == nil {
			b.masts[p], opened = m, true
			b.tasks.Go(func() { m.listen(b.receiveBeacon) })
		}
	}
	return opened
}

// announce sends a round of beacons if one is due, and returns the time until the next.
func (b *beaconer) announce() time.Duration {
	n := b.census()
	peers := n.company
	gap := beaconInterval(peers)
	if burst := firstBeaconGap << min(b.round, 8); peers < crowd {
		gap = min(gap, burst)
	} else if early := gap*9/10 - time.Since(b.announced); b.round > 0 && early > 0 {
		return early + rand.N(gap/5)
	}
	for _, p := range b.network.paths {
		// Beside IPv4, IPv6 speaks later and less often: IPv4 becomes the route where both work.
		if m := b.masts[p]; m != nil && (!p.spare || b.round%3 == 2) {
			b.notePath(p, m.send(b.sealBeacon()))
		}
	}
	b.round, b.announced = b.round+1, time.Now()
	return gap*9/10 + rand.N(gap/5)
}

func (b *beaconer) sealBeacon() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.directory.message(kindBeacon)
	m.port = b.socket.Port()
	return b.envelope.Seal(nil, m.kind, m.append(nil))
}

func (b *beaconer) notePath(p path, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for old := range b.pathFaults {
		if !slices.Contains(b.network.paths, old) {
			delete(b.pathFaults, old)
		}
	}
	b.pathFaults[p] = b.pathFaults[p].after(b.now(), err)
}

func (s *Service) receiveBeacon(from netip.Addr, packet []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	m, ok := s.open(now, from, packet)
	if !ok || m.from == s.config.Session {
		return
	}
	if m.kind != kindBeacon {
		s.junk.Add(1)
		return
	}
	addr := netip.AddrPortFrom(from, m.port)
	if !s.directory.beacon(now, addr, &m) {
		return // not junk: beacons on different paths overtake each other
	}
	s.beaconHeard = now
	if c := s.directory.proven(m.from); c == nil && !s.directory.thronged() || c != nil && !c.live() {
		s.unanswered.note(now, announcer{m.from, addr})
	}
}

// rootCause drops the operation and addresses that package net puts before an error.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
