package demo

import (
	"errors"
	"fmt"

	"github.com/peer/peer"
)

// script is one run of an algorithm, to be drawn.
type script struct {
	intro string
	steps []step
}

// step is a caption, the moves that it describes, and the kinds of message that must result.
type step struct {
	caption string
	moves   []move
	shows   []string
}

// noMessage, in place of the kinds, says that a step must cost no message at all.
const noMessage = "none"

// move is one thing that a machine does, or that must happen to it.
type move struct {
	do      func(*stage, int) error
	machine int
}

func asks(m int) move     { return move{(*stage).ask, m} }
func enters(m int) move   { return move{(*stage).enter, m} }
func releases(m int) move { return move{(*stage).release, m} }

func triesInVain(m int) move {
	return move{func(s *stage, m int) error {
		if _, err := s.client(m).TryLock(s.ctx, lockName); !errors.Is(err, peer.ErrBusy) {
			return errors.Join(fmt.Errorf("%s's try was not refused", names[m]), err)
		}
		return nil
	}, m}
}

func standsAndLeads(m int) move {
	return move{func(s *stage, m int) error {
		s.stand(m)
		return leads(m).do(s, m)
	}, m}
}

func leads(m int) move {
	return move{func(s *stage, m int) error {
		_, err := s.leads(m)
		return err
	}, m}
}

func stands(m int) move {
	return move{func(s *stage, m int) error { s.stand(m); return nil }, m}
}

func dies(m int) move {
	return move{func(s *stage, m int) error { s.cluster.kill(m); return nil }, m}
}

// Charts lists the algorithms that can be drawn.
func Charts() []string { return []string{"bully", "broadcast", "central", "ring"} }

func scriptFor(algorithm string) script {
	return map[string]script{
		"bully": {
			"Bully election. A candidate sends ELECTION. A higher rank that stands says ANSWER and takes\n" +
				"it from there; a candidate that gets no ANSWER announces COORDINATOR.\n" +
				"The others say PASS, so that nobody has to wait for a timeout.",
			[]step{
				{"gamma (rank 3) stands alone, and wins.", []move{standsAndLeads(gamma)}, []string{"ELECTION", "COORDINATOR"}},
				{"beta (rank 2) stands, and is told who leads.", []move{stands(beta)}, []string{"ELECTION", "COORDINATOR"}},
				{"alpha (rank 1) stands. beta overrules it, and starts an election of its own.", []move{stands(alpha)}, []string{"ELECTION", "ANSWER"}},
				{"gamma is killed. Once its lease has run out, the others elect again.", []move{dies(gamma), leads(beta)}, []string{"COORDINATOR"}},
			},
		},
		"broadcast": {
			"Broadcast mutex (Ricart-Agrawala). To enter, a member needs an OK from every other.\n" +
				"A holder defers its OK, and between two that wait, the earlier Lamport time wins.",
			[]step{
				{"alpha asks. Nobody else wants the lock.", []move{asks(alpha), enters(alpha)}, []string{"REQUEST", "OK"}},
				{"beta asks. gamma agrees; alpha, the holder, defers.", []move{asks(beta)}, []string{"REQUEST", "OK"}},
				{"gamma asks. alpha defers, and so does beta, which asked earlier.", []move{asks(gamma)}, []string{"REQUEST"}},
				{"alpha releases, and sends what it deferred.", []move{releases(alpha), enters(beta)}, []string{"OK"}},
				{"beta releases.", []move{releases(beta), enters(gamma)}, []string{"OK"}},
				{"gamma releases and asks again. It has kept both OKs, so that costs no message.", []move{releases(gamma), asks(gamma), enters(gamma), releases(gamma)}, []string{noMessage}},
			},
		},
		"central": {
			"Central mutex. The coordinator, which is the highest rank (gamma), keeps the queue.\n" +
				"An entry costs three messages: REQUEST, GRANT and RELEASE.",
			[]step{
				{"alpha asks. The lock is free.", []move{asks(alpha), enters(alpha)}, []string{"REQUEST", "GRANT"}},
				{"beta only tries, as with 'peer lock -n'.", []move{triesInVain(beta)}, []string{"REQUEST", "DENY"}},
				{"beta asks, and is queued with no reply.", []move{asks(beta)}, []string{"REQUEST"}},
				{"alpha releases.", []move{releases(alpha), enters(beta)}, []string{"RELEASE", "GRANT"}},
				{"beta releases.", []move{releases(beta)}, []string{"RELEASE"}},
			},
		},
		"ring": {
			"Token ring. Only the member with the TOKEN may enter, once a visit, and then passes it on.\n" +
				"After a lap in which nobody wants it, it parks, so an idle ring sends nothing. WANT wakes it.",
			[]step{
				{"alpha asks, and enters once it has the token.", []move{asks(alpha), enters(alpha)}, nil},
				{"beta and gamma ask, while alpha holds.", []move{asks(beta), asks(gamma)}, nil},
				{"Each takes its turn, in the ring's order. Then the token parks.", []move{releases(alpha), {(*stage).bothTakeTurns, beta}}, []string{"TOKEN"}},
			},
		},
	}[algorithm]
}

// bothTakeTurns lets beta and gamma enter and release, in whichever order the ring has them.
func (s *stage) bothTakeTurns(int) error {
	for range 2 {
		var hold *peer.Hold
		select {
		case hold = <-s.granted[beta]:
		case hold = <-s.granted[gamma]:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		if err := s.give(hold); err != nil {
			return err
		}
	}
	return nil
}
