package mutextest

import (
	"math/rand/v2"
	"testing"

	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/mutex"
)

// strayMessages gives one member well-formed calls and messages in no sensible
// order. It must not panic, nor write to itself or a stranger.
func strayMessages(t *testing.T, build Build) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		size := 1 + rng.IntN(3)
		anyone := func(of int) ids.Member { return ids.Member(1 + rng.IntN(of)) }
		anyMode := func() ids.Mode { return ids.Mode(1 + rng.IntN(3)) }
		group := mutex.Group{Self: anyone(size), Coordinator: anyone(size), Members: fifonet.Members(size)}
		algorithm := build(group, addressCheck{t, group})
		for step := range 300 {
			if step == 20 {
				algorithm.Open()
			}
			r := mutex.Request{
				Name: string(rune('a' + rng.IntN(3))), Ticket: mutex.Ticket(rng.IntN(3)),
				Time: ids.Stamp(rng.IntN(9)), Mode: anyMode(), Try: rng.IntN(2) == 0,
			}
			if calls := []func(mutex.Request){algorithm.Acquire, algorithm.Cancel, algorithm.Release}; rng.IntN(3) == 0 {
				calls[rng.IntN(len(calls))](r)
				continue
			}
			algorithm.Receive(anyone(4), mutex.Message{
				Kind: mutex.Kind(1 + rng.IntN(int(mutex.KindProbe))), Name: r.Name, Ticket: r.Ticket, Time: r.Time,
				Mode: r.Mode, Try: r.Try, Origin: anyone(4),
				Token: mutex.Token{Holds: mutex.Holds{Mode: anyMode(), Count: rng.Uint32N(2)}, Next: anyone(4) - 1, NextMode: anyMode()},
			})
		}
	}
}

type addressCheck struct {
	t     *testing.T
	group mutex.Group
}

func (h addressCheck) Send(to ids.Member, m mutex.Message) {
	if to == h.group.Self || !h.group.Has(to) {
		h.t.Fatalf("in %+v, %s went to %d", h.group, m.Kind, to)
	}
}

func (addressCheck) Granted(string, mutex.Ticket) {}
func (addressCheck) Denied(string, mutex.Ticket)  {}
