package mutextest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// Subject is an algorithm under test.
type Subject struct {
	Build Build
	// Busy counts what a member keeps outside any bounded cache.
	Busy func(mutex.Algorithm) int
}

// scenario is one seeded run. The seed picks the size, the name and the order of delivery.
type scenario struct {
	*Cluster
	name string
}

// Conform runs the conformance suite. A failure names its seed, as a subtest.
func Conform(t *testing.T, subject Subject) {
	for _, test := range []struct {
		name  string
		seeds uint64
		run   func(scenario)
	}{
		{"random", 600, random},
		{"sharers all enter", 60, sharersAllEnter},
		{"one of many tries wins", 300, oneTryWins},
		{"compatible tries all win", 60, compatibleTriesWin},
		{"a try is denied behind a holder", 60, tryBehindHolder},
		{"a try is denied behind a waiter", 60, tryBehindWaiter},
		{"a try wins after a release", 60, tryAfterRelease},
		{"a cancelled writer frees readers", 60, cancelledWriter},
		{"nobody starves", 60, nobodyStarves},
		{"conflicting survivors block", 60, conflictingSurvivors},
	} {
		t.Run(test.name, func(t *testing.T) {
			for seed := range test.seeds {
				if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { subject.play(t, seed, test.run) }) {
					return
				}
			}
		})
	}
	t.Run("stray messages", func(t *testing.T) { strayMessages(t, subject.Build) })
	t.Run("an entry does not allocate", func(t *testing.T) { neverAllocates(t, subject.Build) })
}

func (subject Subject) play(t *testing.T, seed uint64, run func(scenario)) {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := scenario{NewCluster(t, subject.Build, 1+rng.IntN(6)), fmt.Sprint("name", seed)}
	s.Rand = rng
	run(s)
	s.Drain()
	for _, m := range s.members {
		if busy := subject.Busy(m.algorithm); busy != 0 {
			t.Errorf("idle member %d still keeps %d records", m.id, busy)
		}
	}
}

func pick[T any](s scenario, from ...T) T { return from[s.Rand.IntN(len(from))] }

func (s scenario) anyone() ids.Member { return pick(s, s.members...).id }

func (s scenario) anyMode() ids.Mode {
	return pick(s, ids.Exclusive, ids.Exclusive, ids.Shared, ids.Shared, ids.SlotsMode(2), ids.SlotsMode(3))
}

// hold waits for a name that nobody else has.
func (s scenario) hold(mode ids.Mode) *Claim {
	cl := s.Lock(s.anyone(), s.name, mode)
	s.Settle()
	s.Expect(Held, cl)
	return cl
}

// fromAll makes a claim at every member, with the earlier ones' messages partly delivered.
func (s scenario) fromAll(claim func(ids.Member, string, ids.Mode) *Claim, mode ids.Mode) []*Claim {
	var claims []*Claim
	for _, i := range s.Rand.Perm(len(s.members)) {
		s.Advance(s.members[i].id, ids.Stamp(s.Rand.IntN(4)))
		claims = append(claims, claim(s.members[i].id, s.name, mode))
		for range s.Rand.IntN(3) {
			s.Step()
		}
	}
	s.Settle()
	return claims
}

func (s scenario) anyView() {
	members := slices.DeleteFunc(fifonet.Members(6), func(ids.Member) bool { return s.Rand.IntN(3) == 0 })
	if len(members) == 0 {
		members = fifonet.Members(1)
	}
	s.ChangeView(pick(s, members...), members...)
}

func random(s scenario) {
	const steps, maxLive = 300, 12
	names := []string{s.name, s.name + "b"}[:1+s.Rand.IntN(2)]
	claimKinds := []func(ids.Member, string, ids.Mode) *Claim{s.Try, s.Lock, s.Lock, s.Lock}[:1+s.Rand.IntN(4)]
	speed := 1 + s.Rand.IntN(8)
	for range steps {
		for range s.Rand.IntN(speed + 1) {
			s.Step()
		}
		holders := s.Holders()
		switch roll := s.Rand.IntN(100); {
		case roll < 40 && len(s.live) < maxLive:
			pick(s, claimKinds...)(s.anyone(), pick(s, names...), s.anyMode())
		case roll < 70 && len(holders) > 0:
			s.End(pick(s, holders...))
		case roll >= 70 && roll < 82 && len(s.live) > 0:
			s.End(pick(s, s.live...))
		case roll >= 82 && roll < 88 && len(s.live) > 0:
			// A request may be older than ones that its member has answered.
			cl := pick(s, s.live...)
			cl.Time -= pick[ids.Stamp](s, 0, 0, 3, 30)
			s.Reask(cl)
		case roll >= 88 && roll < 94:
			s.Advance(s.anyone(), ids.Stamp(s.Rand.IntN(10)))
		case roll >= 94 && roll < 99:
			s.Settle()
		case roll == 99:
			s.anyView()
		}
	}
}

func sharersAllEnter(s scenario) {
	mode := pick(s, ids.Shared, ids.SlotsMode(9))
	s.hold(mode)
	s.Expect(Held, s.fromAll(s.Lock, mode)...)
	s.Expect(Held, s.fromAll(s.Lock, mode)...)
}

func oneTryWins(s scenario) {
	if s.Rand.IntN(2) == 0 {
		s.End(s.hold(s.anyMode()))
		s.Settle()
	}
	s.fromAll(s.Try, ids.Exclusive)
	if winners := s.Holders(); len(winners) != 1 {
		s.t.Fatalf("the winners are %v, want exactly one", winners)
	}
}

func compatibleTriesWin(s scenario) { s.Expect(Held, s.fromAll(s.Try, ids.Shared)...) }

func tryBehindHolder(s scenario) {
	holder := s.hold(s.anyMode())
	if s.Rand.IntN(2) == 0 {
		s.ChangeView(s.anyone(), fifonet.Members(len(s.members))...)
	}
	s.Expect(Denied, s.fromAll(s.Try, pick(s, ids.Exclusive, ids.SlotsMode(9)))...)
	s.Expect(Held, holder)
}

func tryBehindWaiter(s scenario) {
	s.hold(ids.Shared)
	writer := s.Lock(s.anyone(), s.name, ids.Exclusive)
	s.Settle()
	for _, m := range s.members {
		if m.id != writer.Member {
			s.Advance(m.id, 100)
			try := s.Try(m.id, s.name, ids.Shared)
			s.Settle()
			s.Expect(Denied, try)
		}
	}
}

func tryAfterRelease(s scenario) {
	holder := s.hold(s.anyMode())
	s.End(holder)
	try := s.Try(holder.Member, s.name, ids.Exclusive)
	s.Settle()
	s.Expect(Held, try)
}

func cancelledWriter(s scenario) {
	s.hold(ids.Shared)
	writer := s.Lock(s.anyone(), s.name, ids.Exclusive)
	s.Settle()
	readers := s.fromAll(s.Lock, ids.Shared)
	s.End(writer)
	s.Settle()
	s.Expect(Held, readers...)
}

// nobodyStarves keeps two clients busy at every member, and lets the last
// holder go only when nothing else can happen.
func nobodyStarves(s scenario) {
	busyMode := pick(s, ids.Exclusive, ids.Shared)
	s.fromAll(s.Lock, busyMode)
	s.fromAll(s.Lock, busyMode)
	victim := s.Lock(s.anyone(), s.name, pick(s, ids.Exclusive, ids.SlotsMode(2)))
	limit := s.Grants + 20*len(s.members)
	for victim.State != Held {
		if s.Grants > limit {
			s.t.Fatalf("%v starves", victim)
		}
		holders := s.Holders()
		if (len(holders) < 2 || s.Rand.IntN(4) > 0) && s.Step() {
			continue
		}
		if len(holders) == 0 {
			s.t.Fatalf("%v waits for nothing", victim)
		}
		holder := pick(s, holders...)
		s.Lock(holder.Member, s.name, busyMode)
		s.End(holder)
	}
}

func conflictingSurvivors(s scenario) {
	var survivors []*Claim
	for _, mode := range []ids.Mode{s.anyMode(), ids.Exclusive, s.anyMode()} {
		survivors = append(survivors, &Claim{Name: s.name, Mode: mode, Member: s.anyone(), State: Held})
	}
	s.live = slices.Clone(survivors)
	s.ChangeView(s.anyone(), fifonet.Members(len(s.members))...)
	waiters := s.fromAll(s.Lock, ids.Exclusive)
	for _, survivor := range survivors {
		s.Expect(Waiting, waiters...)
		s.End(survivor)
		s.Settle()
	}
}
