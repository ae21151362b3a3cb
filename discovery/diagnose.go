package discovery

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// faultAfter is how long something must fail before it is reported.
	faultAfter = 3 * time.Second

	// memory is how long a neighbour stays in the report after it was last heard.
	memory = time.Minute

	// silentAfter is how long multicast may go unheard while others send it.
	silentAfter = 10 * time.Second

	// relogAfter is how soon the same kind of warning is logged again.
	relogAfter = 10 * time.Minute
)

// fault is an error and since when there has been one.
type fault struct {
	err   error
	since clock.Instant
}

// after is the fault after one more attempt, which ended with err.
func (f fault) after(now clock.Instant, err error) fault {
	if f.err == nil {
		f.since = now
	}
	f.err = err
	return f
}

// text is the cause, or empty unless the fault has lasted.
func (f fault) text(now clock.Instant) string {
	if f.err == nil || now.Sub(f.since) < faultAfter {
		return ""
	}
	return rootCause(f.err)
}

// recent remembers the last few senders of packets that prove nothing. Its size is fixed.
type recent[T comparable] [16]heard[T]

type heard[T comparable] struct {
	who         T
	first, last clock.Instant
}

func (r *recent[T]) note(now clock.Instant, who T) {
	slot := &r[0]
	for i := range r {
		if r[i].who == who {
			slot = &r[i]
			break
		}
		if r[i].last < slot.last {
			slot = &r[i]
		}
	}
	if slot.who != who || now.Sub(slot.last) > memory {
		*slot = heard[T]{who: who, first: now}
	}
	slot.last = now
}

// list returns those heard lately, over a span of at least persistence.
func (r *recent[T]) list(now clock.Instant, persistence time.Duration) (found []T) {
	for _, h := range r {
		if h.last != 0 && now.Sub(h.last) <= memory && h.last.Sub(h.first) >= persistence {
			found = append(found, h.who)
		}
	}
	return found
}

// forget drops those that match.
func (r *recent[T]) forget(match func(T) bool) {
	for i := range r {
		if match(r[i].who) {
			r[i] = heard[T]{}
		}
	}
}

// announcer is the sender of a beacon.
type announcer struct {
	session ids.Session
	addr    netip.AddrPort
}

// findings is what the service notes only in order to report it.
type findings struct {
	otherKeys     recent[netip.Addr]
	otherVersions recent[Neighbour]
	unanswered    recent[announcer]
	beaconHeard   clock.Instant
	noneBeaconing clock.Instant // the last tick at which no live peer had multicast on
	scanError     error
	pathFaults    map[path]fault
	gossipFault   fault
}

// Report describes the network as the service sees it now.
func (s *Service) Report() Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, n := s.now(), s.directory.census()
	r := Report{
		Port:          s.socket.Port(),
		Wanted:        s.config.Interface,
		Interfaces:    s.reportInterfaces(now),
		Multicast:     s.multicastState(now, n),
		Peers:         n.live,
		Beaconing:     n.beaconing,
		OtherKeys:     s.otherKeys.list(now, 0),
		OtherVersions: s.otherVersions.list(now, 0),
		Junk:          s.junk.Load(),
	}
	if s.scanError != nil {
		r.InterfaceError = rootCause(s.scanError)
	}
	if len(n.outsiders) > 0 {
		r.GossipError = s.gossipFault.text(now)
	}
	for _, a := range s.unanswered.list(now, faultAfter) {
		r.Unreachable = append(r.Unreachable, a.addr)
	}
	for _, t := range s.joins {
		if text := t.fault.text(now); text != "" {
			r.JoinFailures = append(r.JoinFailures, JoinFailure{t.text, text})
		}
	}
	return r
}

func (s *Service) reportInterfaces(now clock.Instant) []Interface {
	interfaces := slices.Clone(s.network.interfaces)
	for i := range interfaces {
		ifi := &interfaces[i]
		ifi.Addresses = slices.Clone(ifi.Addresses)
		for _, p := range s.network.paths {
			f, tried := s.pathFaults[p]
			switch {
			case p.name != ifi.Name || !tried || ifi.Beacons:
			case f.err == nil: // one family is enough
				ifi.Beacons, ifi.BeaconError = true, ""
			default:
				ifi.BeaconError = f.text(now)
			}
		}
	}
	return interfaces
}

func (s *Service) multicastState(now clock.Instant, n census) Multicast {
	patience := max(silentAfter, 3*beaconInterval(n.live))
	switch {
	case s.config.NoMulticast:
		return MulticastOff
	case s.beaconHeard != 0 && now.Sub(s.beaconHeard) < patience:
		return MulticastHeard
	case n.beaconing > 0 && now.Sub(s.noneBeaconing) >= patience:
		return MulticastSilent
	}
	return MulticastListening
}

func (s *Service) noteGossip(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gossipFault = s.gossipFault.after(s.now(), err)
}

// logWarnings logs each warning unless one of its kind was logged lately.
func (s *Service) logWarnings(logged map[string]time.Time) {
	maps.DeleteFunc(logged, func(_ string, at time.Time) bool { return time.Since(at) > relogAfter })
	for _, line := range s.Report().Warnings() {
		kind, _, _ := strings.Cut(line, "(") // details, which others can vary, stand in brackets
		if _, ok := logged[kind]; !ok {
			logged[kind] = time.Now()
			s.config.Log.Warn(line)
		}
	}
}
