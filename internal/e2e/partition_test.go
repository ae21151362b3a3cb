package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
)

// outlastLeases waits long enough for any lease that is not being renewed to end.
func (l *lan) outlastLeases(p *lab.Peer) {
	l.Helper()
	time.Sleep(3 * l.lease(p))
}

func TestLongPartitionHeals(t *testing.T) {
	t.Parallel()
	// memberlist takes some seconds to declare a death, and gives up on the dead 30 s later.
	const length = 45 * time.Second
	for _, multicast := range []bool{true, false} {
		t.Run(fmt.Sprint("multicast=", multicast), func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.founders(5)
			if !multicast {
				l.must(l.SetMulticast(false))
				pointAt(peers[0], peers...)
			}
			l.form(peers...)
			l.exercise(peers...)
			majority, minority := peers[:3], peers[3:]

			l.must(l.Partition(hosts(majority...), hosts(minority...)))
			over := time.After(length)
			l.healthy(majority...)
			wantUndisturbed := l.occupy(majority[1])
			var waiters []*lab.Process
			for _, j := range l.probes {
				l.wantExit(j.visit(minority[0], "-n"), exitUnavailable)
				waiters = append(waiters, j.visit(minority[1]))
			}
			<-over
			for _, w := range waiters {
				if !w.Running() {
					t.Fatalf("%v did not wait for a quorum", w)
				}
			}

			l.must(l.Heal())
			for _, w := range waiters {
				l.wantExit(w, 0)
			}
			l.healthy(peers...)
			wantUndisturbed()
		})
	}
}

func TestBrokenLinkIsRoutedAround(t *testing.T) {
	t.Parallel()
	// Peer 0 leads Raft.
	for name, cuts := range map[string][][2]int{
		"between followers":          {{1, 2}, {2, 1}},
		"to the Raft leader":         {{0, 1}, {1, 0}},
		"one way between followers":  {{1, 2}},
		"one way to the Raft leader": {{1, 0}},
		"one way from it":            {{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.arrange(l.cluster(3), true)
			for _, c := range cuts {
				l.must(l.CutOneWay(peers[c[0]].Host, peers[c[1]].Host))
			}
			l.exercise(peers...)
			l.outlastLeases(peers[0])
			l.healthy(peers...)
			l.must(l.Heal())
			l.healthy(peers...)
		})
	}
}

func TestLatecomerThatCannotReachTheRaftLeaderJoins(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	latecomer := l.install(l.host("d"))
	l.must(l.Partition(hosts(latecomer), hosts(l.rosterLeader(peers...))))
	l.up(latecomer)
	l.healthy(append(peers, latecomer)...)
}

func TestRaftLeaderThatOnlySendsOrOnlyHearsIsLeftBehind(t *testing.T) {
	t.Parallel()
	for _, deaf := range []bool{true, false} {
		t.Run(fmt.Sprint("deaf=", deaf), func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.arrange(l.cluster(3), true)
			odd, rest := peers[0], peers[1:]
			for _, p := range rest {
				if deaf {
					l.must(l.CutOneWay(p.Host, odd.Host))
				} else {
					l.must(l.CutOneWay(odd.Host, p.Host))
				}
			}
			l.outlastLeases(odd)
			l.exercise(rest...)
			l.wantExit(l.probes[0].visit(odd, "-n"), exitUnavailable)
			l.must(l.Heal())
			l.healthy(peers...)
		})
	}
}

func TestFlappingMemberHurtsNobodyElse(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.arrange(l.cluster(3), true)
	flapper, steady := peers[0], peers[1:]
	wantUndisturbed := l.occupy(steady[0])
	lease := l.lease(flapper)
	jobs := l.newJobs("contended")
	for _, away := range []time.Duration{lease / 4, lease, lease / 2, 2 * lease, lease * 9 / 10, lease * 11 / 10} {
		var visits []*lab.Process
		for _, j := range jobs {
			j.visit(flapper, "--ttl", lease.String()) // may be lost, but must never overlap
			visits = append(visits, j.visit(steady[0]), j.visit(steady[1]))
		}
		l.must(flapper.Host.Unplug())
		time.Sleep(away)
		l.must(flapper.Host.Plug())
		time.Sleep(lease / 2)
		for _, v := range visits {
			l.wantExit(v, 0)
		}
	}
	l.healthy(peers...)
	wantUndisturbed()
}

func TestEveryLockCompletesAt20PercentLoss(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	l.must(l.SetLoss(20))
	for range 10 {
		l.exercise(peers...)
	}
}

func TestNoFalseTakeoverAt30PercentLoss(t *testing.T) {
	l := newLAN(t, lab.Config{})
	j := l.contest(l.arrange(l.cluster(3), false)...)
	l.must(l.SetLoss(30))
	time.Sleep(time.Minute)
	turns := j.turns()
	if len(turns) != 1 {
		t.Fatalf("the leader was interrupted: the turns are %v", turns)
	}
	j.finish(turns[0])
}
