package soak

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/internal/lab/labtest"
)

var (
	length = flag.Duration("length", time.Minute, "how long the faults go on")
	seed   = flag.Uint64("seed", 0, "picks the faults; random by default")
	binary = flag.String("peer", "", "the peer command to test; built from this tree by default")
)

const (
	hosts = 5
	// patience is far above the time that all waiters need, even on a busy machine.
	patience = 3 * time.Minute
	killed   = -int(syscall.SIGKILL)
)

// soak is one run. Its methods fail the test on any error.
type soak struct {
	*testing.T
	*lab.Lab
	self     string
	machines []*machine
	// plan picks the faults. It is apart from work, whose draws depend on timing.
	plan, work *rand.Rand
}

// machine has a peer, one program that uses the Go API, and one command at a time.
type machine struct {
	*lab.Peer
	program, command *lab.Process
	off, peerDown    bool
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	faults := s.storm(*length)
	// Safety is judged even if progress fails.
	defer s.judge(faults)
	s.demandProgress()
}

func newSoak(t *testing.T) *soak {
	s := &soak{T: t, Lab: labtest.New(t, lab.Config{})}
	command, seed := *binary, *seed
	if command == "" {
		command = labtest.Binary(t)
	}
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("seed %d; the same faults again: scripts/soak %v %[1]d", seed, *length)
	s.plan, s.work = rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))

	var err error
	s.self, err = os.Executable()
	s.must(err)
	keyFile := filepath.Join(s.Dir, "key")
	s.must(os.WriteFile(keyFile, []byte(peer.NewKey().Text()), 0o600))
	s.must(os.WriteFile(filepath.Join(s.Dir, journalFile), nil, 0o600))
	for i := range hosts {
		h, err := s.AddHost(string(rune('a' + i)))
		s.must(err)
		p, err := h.NewPeer(command, keyFile, "--expect", strconv.Itoa(hosts), "--rank", strconv.Itoa(i))
		s.must(err)
		s.must(p.Up())
		s.machines = append(s.machines, &machine{Peer: p})
	}
	s.until("the cluster forms", s.settled)
	for _, algorithm := range algorithms {
		p, err := s.machines[0].Start("policy", "set", algorithm+"-*", algorithm)
		s.must(err)
		s.await(p, 0)
	}
	s.pass(time.Second)
	return s
}

func (s *soak) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soak) until(what string, done func() bool) {
	s.Helper()
	for end := now() + patience; !done(); time.Sleep(100 * time.Millisecond) {
		if now() > end {
			s.Fatalf("%s: not within %v", what, patience)
		}
	}
}

func (s *soak) settled() bool {
	return !slices.ContainsFunc(s.machines, func(m *machine) bool {
		status, err := m.Status()
		return err != nil || !status.Ready || len(status.Members) != hosts
	})
}

// await waits for a process to end with one of those statuses.
func (s *soak) await(p *lab.Process, statuses ...int) {
	s.Helper()
	status, err := p.Wait(patience)
	s.must(err)
	if !slices.Contains(statuses, status) {
		s.Fatalf("%v: exit status %d: %s", p, status, p.Stderr())
	}
}

// awaitCommand allows success, busy, no peer and lost.
func (s *soak) awaitCommand(p *lab.Process) { s.await(p, 0, 1, 68, 75, killed) }

func (s *soak) up(m *machine) {
	s.must(m.Up())
	m.off, m.peerDown = false, false
}

// pass keeps the clients going for d.
func (s *soak) pass(d time.Duration) {
	for end := now() + d; ; time.Sleep(min(500*time.Millisecond, end-now())) {
		for _, m := range s.machines {
			if !m.off {
				s.tend(m)
			}
		}
		if now() >= end {
			return
		}
	}
}

func (s *soak) tend(m *machine) {
	var err error
	if !m.peerDown && !m.Process.Running() {
		s.Fatalf("%v has exited by itself", m.Process)
	}
	if m.program == nil || !m.program.Running() {
		if m.program != nil {
			s.await(m.program, killed)
		}
		m.program, err = m.Host.Start(lab.Command{Args: []string{s.self, "program", s.Dir, m.Socket, strconv.FormatUint(s.work.Uint64(), 10)}})
		s.must(err)
	}
	if m.command == nil || !m.command.Running() {
		if m.command != nil {
			s.awaitCommand(m.command)
		}
		k := pick(s.work, kinds()...)
		name := pick(s.work, algorithms...) + "-" + k.name
		m.command, err = m.Start(append(k.command, name, "--", s.self, "job", s.Dir, workLength(s.work).String(), strconv.FormatBool(k.shared))...)
		s.must(err)
	}
}

// demandProgress has every waiter served, and then every machine take every kind of hold.
func (s *soak) demandProgress() {
	s.pass(time.Second)
	s.Logf("%v: calm", now())
	s.must(os.WriteFile(filepath.Join(s.Dir, calmFile), nil, 0o600))
	s.until("all machines are ready in one view", s.settled)
	for _, m := range s.machines {
		s.await(m.program, 0)
		s.awaitCommand(m.command)
	}
}

func (s *soak) judge(faults int) {
	journal, err := os.Open(filepath.Join(s.Dir, journalFile))
	s.must(err)
	defer journal.Close()
	h, err := readHistory(journal)
	s.must(err)
	s.must(h.check())
	turns, epochs := 0, map[peer.Epoch]bool{}
	for _, list := range h {
		turns += len(list)
		for _, t := range list {
			epochs[ids.Stamp(t.fence).Epoch()] = true
		}
	}
	// Each algorithm has a lock, two slots and a leader.
	if want := 4 * len(algorithms); len(h) != want {
		s.Fatalf("work ran on %d resources, want %d", len(h), want)
	}
	s.Logf("%v, %d faults: %d turns in %d epochs, with no overlap and rising tokens", *length, faults, turns, len(epochs))
}
