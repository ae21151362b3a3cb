package election

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/transcript"
	"github.com/peer/peer/mutex"
)

func TestTranscripts(t *testing.T) {
	for name, story := range map[string]func(c *cluster){
		"open_election": func(c *cluster) {
			for _, m := range c.members {
				m.stand(ids.Rank(10*m.id), false)
			}
			c.expectLeader(3)
			c.at(3).withdraw()
			c.expectLeader(2)
		},
		"takeover": func(c *cluster) {
			c.at(2).stand(20, false)
			c.expectLeader(2)
			c.at(3).stand(30, false)
			c.expectLeader(3)
			c.at(1).stand(10, false)
			c.expectLeader(3)
		},
		"no_answer": func(c *cluster) {
			c.at(3).die()
			c.at(1).stand(10, false)
			c.at(2).stand(20, false)
			c.settle()
			c.timeOut()
			c.expectLeader(2)
		},
		"no_coordinator": func(c *cluster) {
			c.at(1).stand(10, false)
			c.at(3).stand(30, false)
			election, _ := c.net.Take(1, 3)
			c.deliver(election)
			c.at(3).die()
			c.settle()
			c.timeOut()
			c.settle()
			c.timeOut()
			c.expectLeader(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3)
			c.log = &transcript.Log{}
			story(c)
			c.log.Check(t, name)
		})
	}
}

func TestWhoDeposesASittingLeader(t *testing.T) {
	for name, test := range map[string]struct {
		rank                       ids.Rank
		leaderStays, challengerShy bool
		want                       ids.Member
	}{
		"a higher rank":                     {rank: 6, want: 2},
		"not an equal rank":                 {rank: 5, want: 1},
		"not a lower rank":                  {rank: -5, want: 1},
		"not if the leader is no-preempt":   {rank: 6, leaderStays: true, want: 1},
		"not if the challenger is likewise": {rank: 6, challengerShy: true, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3)
			c.at(1).stand(5, test.leaderStays)
			c.expectLeader(1)
			c.at(2).stand(test.rank, test.challengerShy)
			c.expectLeader(test.want)
			c.newView()
			c.expectLeader(test.want)
			c.at(test.want).withdraw()
			c.expectLeader(3 - test.want)
		})
	}
}

func TestTiesInAnOpenElectionGoByNode(t *testing.T) {
	c := newCluster(t, 3)
	for i, node := range []ids.Node{7, 9, 8} {
		c.members[i].candidate = &Candidate{Node: node}
	}
	c.newView()
	c.expectLeader(2)
}

func TestHeldBackCandidateDoesNotBlockAChallenger(t *testing.T) {
	c := newCluster(t, 3)
	c.at(1).stand(1, false)
	c.expectLeader(1)
	c.at(3).stand(10, true)
	c.expectLeader(1)
	c.at(2).stand(5, false)
	c.expectLeader(3) // 2 unseats 1, which opens the election to 3
}

func TestWinnerByWrongTimeoutGivesWayToTheLeader(t *testing.T) {
	c := newCluster(t, 2)
	c.at(1).stand(1, true)
	c.expectLeader(1)
	c.at(2).stand(2, false)
	c.timeOut()
	if !c.at(2).won {
		t.Fatal("no win after the timeout")
	}
	c.expectLeader(1)
}

func TestWithdrawingAnswererCostsNoTimeout(t *testing.T) {
	c := newCluster(t, 2)
	c.at(2).stand(2, false)
	c.at(1).stand(1, false)
	election, _ := c.net.Take(1, 2)
	c.deliver(election)
	c.at(2).withdraw()
	c.expectLeader(1)
}

func TestAnswererThatIsHeldBackCostsNoTimeout(t *testing.T) {
	c := newCluster(t, 3)
	c.at(1).stand(1, false)
	c.expectLeader(1)
	c.at(2).stand(5, false)
	c.at(3).stand(10, true) // answers 2, and then learns that it may not depose 1
	c.expectLeader(3)
}

func TestCandidatesJoiningOneByOneCostLinearMessages(t *testing.T) {
	const n = 40
	c := newCluster(t, n)
	for _, m := range c.members {
		c.sent = 0
		m.stand(-ids.Rank(m.id), false)
		if c.expectLeader(1); c.sent > 4*(n-1) {
			t.Fatalf("candidate %d cost %d messages", m.id, c.sent)
		}
	}
}

// silentHost records wins, and sends nothing.
type silentHost struct{ won []string }

func (h *silentHost) Send(ids.Member, Message) {}
func (h *silentHost) Won(name string)          { h.won = append(h.won, name) }
func (h *silentHost) Lost(string)              {}

func TestEachElectionHasItsOwnTimeout(t *testing.T) {
	host := &silentHost{}
	b := New(mutex.Group{Self: 1, Members: fifonet.Members(2)}, timeout, host)
	for i, name := range []string{"a", "b", "c", "d"} {
		b.Stand(clock.Instant(1+i), name, Candidate{}, false)
	}
	b.Withdraw(5, "b")
	b.Tick(clock.Instant(3).Add(timeout))
	if !slices.Equal(host.won, []string{"a", "c"}) || b.Next() != clock.Instant(4).Add(timeout) {
		t.Errorf("won %v, next timeout at %d", host.won, b.Next())
	}
}

func TestConvergesAfterAnyInterleaving(t *testing.T) {
	for seed := range uint64(3000) {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { converge(t, rand.New(rand.NewPCG(seed, 0))) }) {
			return
		}
	}
}

func converge(t *testing.T, rng *rand.Rand) {
	c := newCluster(t, 1+rng.IntN(6))
	mixed := rng.IntN(2) == 0
	for range rng.IntN(150) {
		switch m, roll := c.members[rng.IntN(len(c.members))], rng.IntN(100); {
		case roll < 12:
			m.stand(ids.Rank(rng.IntN(4)), mixed && rng.IntN(3) == 0)
		case roll < 16:
			m.withdraw()
		case roll < 22:
			c.timeOut()
		case roll < 35:
			m.takeHold()
		case roll < 36:
			c.newView()
		case !c.net.Quiet():
			c.deliver(c.net.Random(rng))
		}
	}
	// From here on no time passes: with everyone alive, no timeout is needed.
	for steps := 0; !c.net.Quiet(); steps++ {
		if steps == 10_000 {
			t.Fatal("the election never falls silent")
		}
		c.deliver(c.net.Random(rng))
		c.members[rng.IntN(len(c.members))].takeHold()
	}
	expectRightfulWinner(c)
	for _, m := range c.members {
		m.withdraw()
	}
	c.settle()
	if slices.ContainsFunc(c.members, func(m *member) bool { return len(m.bully.campaigns)+len(m.bully.timers) > 0 }) {
		t.Error("state is left after everyone withdrew")
	}
}

func expectRightfulWinner(c *cluster) {
	candidates := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return m.candidate == nil })
	winners := c.winners()
	if len(winners) != min(len(candidates), 1) || c.next() != clock.Never {
		c.t.Fatalf("%d candidates ended with winners %v; timeout running: %v", len(candidates), winners, c.next() != clock.Never)
	}
	for _, m := range candidates {
		w := c.at(winners[0])
		protected := w.leading && (w.candidate.NoPreempt || m.candidate.NoPreempt)
		higher := m.candidate.Rank > w.candidate.Rank
		winsTie := m.candidate.Rank == w.candidate.Rank && m.id > w.id && !w.leading
		if higher && !protected || winsTie {
			c.t.Fatalf("%+v has won over %+v", *w.candidate, *m.candidate)
		}
	}
}

func BenchmarkOpenElection(b *testing.B) {
	for _, n := range []int{3, 10, 100} {
		b.Run(fmt.Sprint("members=", n), func(b *testing.B) {
			c := newCluster(b, n)
			for b.Loop() {
				for _, m := range c.members {
					m.candidate, m.leading = &Candidate{Rank: ids.Rank(m.id)}, false
				}
				c.newView()
				c.expectLeader(ids.Member(n))
			}
			b.ReportMetric(float64(c.sent)/float64(b.N), "msgs/election")
		})
	}
}
