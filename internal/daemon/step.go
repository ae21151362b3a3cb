package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
	"github.com/peer/peer/internal/udp"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

const (
	// senderRounds is how often one goroutine sends for others before it hands over.
	senderRounds = 4
	// crowdGap is how long a claim waits for that of another caller who was just woken.
	crowdGap = 30 * time.Microsecond
	// longestSleep bounds how late the peer notices that the machine was suspended.
	longestSleep = time.Second
	farAway      = 10 * time.Millisecond
)

// outgoing is what steps leave for the sender, besides packets.
type outgoing struct {
	outlets []local.Outlet
	links   []link
	round   uint64 // tells a session whether it is in outlets already
}

type link struct {
	session ids.Session
	addr    netip.AddrPort
}

// enter takes the mutex and sets now. If the peer has halted, it reports false
// and does not keep the mutex.
func (d *Daemon) enter() bool { return d.enterAt(clock.Now()) }

// enterAt is enter for a caller that has just read the clock.
func (d *Daemon) enterAt(now clock.Instant) bool {
	if !d.mu.TryLock() {
		d.mu.Lock()
		now = clock.Now()
	}
	if d.engine == nil {
		d.mu.Unlock()
		return false
	}
	d.now = max(d.now, now)
	return true
}

// leave releases the mutex, and sees to it that what the step produced is sent.
func (d *Daemon) leave() {
	for round := 0; ; round++ {
		if d.sending {
			d.again = true
			break
		}
		if round == senderRounds {
			go d.step()
			break
		}
		d.engine.Flush(d.now, d.emit)
		next := d.engine.Next()
		if d.again = next <= d.now; !d.again {
			d.wakeBy(next)
		}
		if d.packets.Len() > 0 || len(d.outgoing.outlets) > 0 || len(d.outgoing.links) > 0 {
			if d.send(); d.engine == nil {
				break
			}
		}
		if !d.again {
			d.haltIfStopped()
			break
		}
		d.now = max(d.now, clock.Now())
	}
	d.mu.Unlock()
}

// wakeBy sets the timer. An early ring is harmless, so it is put off only when it is far away.
func (d *Daemon) wakeBy(at clock.Instant) {
	at = min(at, d.now.Add(longestSleep))
	if at < d.wakeAt || d.wakeAt.Sub(d.now) > farAway && at.Sub(d.wakeAt) > farAway {
		d.wakeAt = at
		d.timer.Reset(at.Sub(d.now))
	}
}

// leaveTogether is leave for a caller in this process. While more than `until`
// of the callers that were woken have yet to claim again, and keep coming, it
// waits for them, so that all share packets.
func (d *Daemon) leaveTogether(until int) {
	switch {
	case d.yielding:
		d.mu.Unlock()
	case d.woken <= until:
		d.leave()
	default:
		d.yielding = true
		for began, since := d.now, d.now; d.woken > until && d.now.Sub(began) < local.LongestHoldBack; {
			woken := d.woken
			d.mu.Unlock()
			runtime.Gosched()
			if !d.enter() {
				return
			}
			if d.woken != woken {
				since = d.now
			} else if d.now.Sub(since) > crowdGap {
				d.woken = 0
			}
		}
		d.yielding = false
		d.leave()
	}
}

func (d *Daemon) step() {
	if d.enter() {
		d.leave()
	}
}

// send is called with the mutex held, and releases it meanwhile.
func (d *Daemon) send() {
	d.sending = true
	d.sent, d.outgoing = d.outgoing, outgoing{d.sent.outlets[:0], d.sent.links[:0], d.outgoing.round + 1}
	d.mu.Unlock()
	if d.packets.Len() > 0 {
		d.socket.Write(&d.packets)
	}
	for _, outlet := range d.sent.outlets {
		outlet.Flush()
	}
	clear(d.sent.outlets)
	for _, l := range d.sent.links {
		d.discovery.Confirm(l.session, l.addr)
	}
	d.mu.Lock()
	d.sending = false
}

func (d *Daemon) haltIfStopped() {
	switch {
	case !d.engine.Stopped():
	case d.stopping:
		d.halt(local.ErrClosed)
	default:
		d.halt(ErrLeft)
	}
}

func (d *Daemon) keepTime() {
	d.served("keep time", d.timer.Serve(d.loop, func() {
		if d.enter() {
			d.wakeAt = clock.Never
			d.leave()
		}
	}))
}

func (d *Daemon) receive() { d.served("read from the network", d.socket.Serve(d.loop, d.take)) }

func (d *Daemon) served(job string, err error) {
	if !errors.Is(err, net.ErrClosed) {
		d.fail(fmt.Errorf("cannot %s: %w: start the peer again", job, err))
	}
}

func (d *Daemon) take(packets []udp.Packet) busy.Outcome {
	outcome, entered := busy.Served, false
	for _, p := range packets {
		if wire.ForDiscovery(p.Data) {
			outcome = busy.Woke
			d.discovery.Receive(p.Addr, p.Data)
		} else if entered = entered || d.enter(); entered {
			woken := d.woken
			if d.engine.Packet(d.now, p.Addr, p.Data); d.woken != woken || d.saves > 0 {
				outcome = busy.Woke
			}
		}
	}
	switch {
	case entered && (d.woken > 1 || d.yielding):
		d.leaveTogether(0)
	case entered:
		d.leave()
	}
	return outcome
}

func (d *Daemon) sighted(s ids.Session, addr netip.AddrPort) {
	if d.enter() {
		d.engine.Sighted(d.now, s, addr)
		d.leave()
	}
}

// save writes all the batches that have piled up in one transaction.
func (d *Daemon) save() {
	for last := false; !last; {
		select {
		case <-d.toSave:
		case <-d.halted:
			last = true
		}
		d.mu.Lock()
		records, batches := d.unsaved, d.saves
		d.unsaved, d.saves = nil, 0
		d.mu.Unlock()
		if batches == 0 {
			continue
		}
		if err := d.store.Save(records); err != nil {
			d.fail(err)
			return
		}
		if d.enter() {
			for range batches {
				d.engine.Saved(d.now)
			}
			d.leave()
		}
	}
}

// host is a Daemon as its engine sees it. The mutex is held.
type host Daemon

func (h *host) Save(batch []roster.Record) {
	h.unsaved = append(h.unsaved, batch...)
	h.saves++
	select {
	case h.toSave <- struct{}{}:
	default:
	}
}

func (h *host) Renewed(until clock.Instant) {
	h.until.Store(int64(until))
	for s := range h.sessions {
		if s.outlet != nil && s.owners != nil {
			s.outlet.Renewed(until)
			s.touch()
		}
	}
}

func (h *host) Rekeyed(keys wire.Keyring) { h.discovery.SetKeys(keys) }

func (h *host) Linked(s ids.Session, addr netip.AddrPort) {
	h.outgoing.links = append(h.outgoing.links, link{s, addr})
}
