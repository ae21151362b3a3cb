package soak

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/lab"
)

// fault harms a machine, or its links, and says how to undo that.
type fault struct {
	name    string
	inflict func(*machine) (repair func())
}

// faults never freeze a whole machine: exclusion is not promised through that.
func (s *soak) faults() []fault {
	return []fault{
		{"peer killed", s.killPeer},
		{"peer stopped", s.stopPeer},
		{"peer paused", func(m *machine) func() { return s.pause(m.Process) }},
		{"program killed", func(m *machine) func() { return s.kill(m.program) }},
		{"program paused", func(m *machine) func() { return s.pause(m.program) }},
		{"command killed", func(m *machine) func() { return s.kill(m.command) }},
		{"command paused", func(m *machine) func() { return s.pause(m.command) }},
		{"power off", s.powerOff},
		{"cable pulled", s.unplug},
		{"partition", s.partition},
		{"one-way cut", s.cutOneWay},
		{"loss", s.loss},
	}
}

// storm deals the faults from a shuffled deck, so that a short run has every kind.
func (s *soak) storm(length time.Duration) (count int) {
	var deck []fault
	for end := now() + length; now() < end; {
		var repairs []func()
		// Now and then the faults leave no majority, or no machine at all.
		for _, i := range s.plan.Perm(len(s.machines))[:pick(s.plan, 1, 1, 2, 2, 2, 3, 3, 5)] {
			if len(deck) == 0 {
				deck = s.faults()
				s.plan.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			}
			s.Logf("%v: %s: %s", now(), s.machines[i].Host.Name, deck[0].name)
			repairs, deck = append(repairs, deck[0].inflict(s.machines[i])), deck[1:]
			s.pass(upTo(s.plan, peer.DefaultLease/2))
		}
		s.pass(upTo(s.plan, pick(s.plan, peer.DefaultLease, 2*peer.DefaultLease, 2*ttl)))
		for _, repair := range repairs {
			repair()
		}
		count += len(repairs)
		s.Logf("%v: repaired", now())
		s.pass(upTo(s.plan, 2*time.Second))
	}
	return count
}

func (s *soak) signal(p *lab.Process, signal syscall.Signal) {
	if err := p.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		s.must(err)
	}
}

func (s *soak) pause(p *lab.Process) func() {
	s.signal(p, syscall.SIGSTOP)
	return func() { s.signal(p, syscall.SIGCONT) }
}

// kill needs no repair: tend starts another.
func (s *soak) kill(p *lab.Process) func() {
	s.signal(p, syscall.SIGKILL)
	return func() {}
}

func (s *soak) killPeer(m *machine) func() {
	m.peerDown = true
	s.must(m.Kill())
	return func() { s.up(m) }
}

func (s *soak) stopPeer(m *machine) func() {
	m.peerDown = true
	s.signal(m.Process, syscall.SIGTERM)
	return func() {
		// One that has only just started has yet to catch the signal.
		s.await(m.Process, 0, -int(syscall.SIGTERM))
		s.up(m)
	}
}

func (s *soak) powerOff(m *machine) func() {
	m.off = true
	s.must(m.Host.PowerOff())
	return func() {
		s.must(m.Host.PowerOn())
		s.up(m)
	}
}

func (s *soak) unplug(m *machine) func() {
	s.must(m.Host.Unplug())
	return func() { s.must(m.Host.Plug()) }
}

// others is every host but m's, in random order.
func (s *soak) others(m *machine) (hosts []*lab.Host) {
	for _, i := range s.plan.Perm(len(s.machines)) {
		if s.machines[i] != m {
			hosts = append(hosts, s.machines[i].Host)
		}
	}
	return hosts
}

func names(hosts []*lab.Host) (text string) {
	for _, h := range hosts {
		text += " " + h.Name
	}
	return text
}

func (s *soak) heal() { s.must(s.Heal()) }

// partition may leave one host that reaches both sides.
func (s *soak) partition(m *machine) func() {
	hosts := slices.Insert(s.others(m), 0, m.Host)
	split := pick(s.plan, 1, 2)
	side, other := hosts[:split], hosts[split+pick(s.plan, 0, 0, 1):]
	s.Log(names(side), "|", names(other))
	s.must(s.Partition(side, other))
	return s.heal
}

func (s *soak) cutOneWay(m *machine) func() {
	hosts, deaf := s.others(m)[pick(s.plan, 0, 0, 2):], pick(s.plan, false, true)
	s.Log(names(hosts), "; inbound:", deaf)
	for _, h := range hosts {
		if deaf {
			s.must(s.CutOneWay(h, m.Host))
		} else {
			s.must(s.CutOneWay(m.Host, h))
		}
	}
	return s.heal
}

func (s *soak) loss(*machine) func() {
	s.must(s.SetLoss(pick(s.plan, 10, 20, 30, 50)))
	return func() { s.must(s.SetLoss(0)) }
}
