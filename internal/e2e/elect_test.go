package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/peer/peer/internal/lab"
)

// contest has every peer stand, in falling order of rank, and waits until the first leads.
func (l *lan) contest(peers ...*lab.Peer) *job {
	l.Helper()
	j := l.newJob("scheduler")
	for i, p := range peers {
		j.stand(p, "--rank", strconv.Itoa(len(peers)-i))
		j.awaitOn(peers[0])
	}
	j.awaitWaiters(peers[0], len(peers)-1)
	return j
}

// arrange orders three peers so that the first does, or does not, lead Raft.
func (l *lan) arrange(peers []*lab.Peer, firstLeadsRaft bool) []*lab.Peer {
	l.Helper()
	leader := l.rosterLeader(peers...)
	if firstLeadsRaft {
		return append([]*lab.Peer{leader}, without(peers, leader)...)
	}
	return append(without(peers, leader), leader)
}

func TestNextRankTakesOverAndYieldsAgain(t *testing.T) {
	t.Parallel()
	for _, ledRaft := range []bool{true, false} {
		t.Run(fmt.Sprint("ledRaft=", ledRaft), func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.arrange(l.cluster(3), ledRaft)
			top, next, last := peers[0], peers[1], peers[2]
			j := l.contest(peers...)
			wantLeader := func(p *lab.Peer) {
				t.Helper()
				j.awaitOn(p)
				if got := l.run(last, "leader", j.name); !strings.HasPrefix(got, p.Host.Name) {
					t.Errorf("peer leader prints %q, want %s", got, p.Host.Name)
				}
			}
			wantLeader(top)

			l.must(top.Host.PowerOff())
			wantLeader(next)

			l.powerOn(top)
			l.settle(peers...)
			returned := j.stand(top, "--rank", "3")
			wantLeader(top)

			j.finish(j.awaitOn(top))
			l.wantExit(returned, 0)
			wantLeader(next)
			if turns := j.turns(); len(turns) != 4 {
				t.Errorf("the turns are %v, want four", turns)
			}
		})
	}
}

func TestLeaderThatIsCutOffStopsFirstAndReturns(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	j := l.contest(peers...)
	l.must(l.Partition(hosts(peers[0]), hosts(peers[1:]...)))
	j.awaitOn(peers[1])
	l.must(l.Heal())
	j.awaitOn(peers[0])
}
