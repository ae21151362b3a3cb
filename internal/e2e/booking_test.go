package e2e

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
)

// once fires the job's cron line.
func (j *job) once(p *lab.Peer, every time.Duration) *lab.Process {
	j.Helper()
	return j.command(p, "once", "leave", []string{"--every", every.String()})
}

// intoPeriod is how long the present period of the wall clock has run.
func intoPeriod(every time.Duration) time.Duration {
	return time.Duration(time.Now().UnixNano()) % every
}

func TestBookingAndOnceMarkSurviveTheKillingOfEveryPeer(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	// Find a period that will not end during the test.
	every := 2 * time.Hour
	for intoPeriod(every) > every/4 {
		every += time.Minute
	}
	boards, reports := l.newJobs("board"), l.newJobs("report")
	var fences []int64
	for i := range algorithms {
		fence, err := strconv.ParseInt(l.run(peers[0], "acquire", "--note", "mine", boards[i].name), 10, 64)
		l.must(err)
		fences = append(fences, fence)
		l.wantExit(reports[i].once(peers[0], every), 0)
	}

	for _, p := range peers {
		l.must(p.Kill())
	}
	// The owner is the last to return.
	for _, back := range [][]*lab.Peer{peers[1:], peers} {
		for _, p := range back {
			if !p.Process.Running() {
				l.up(p)
			}
		}
		l.settle(back...)
		for i := range algorithms {
			for _, p := range back {
				l.wantExit(boards[i].visit(p, "-n"), exitBusy)
				l.wantExit(reports[i].once(p, every), 0)
			}
		}
	}

	for i, board := range boards {
		if turns := reports[i].turns(); len(turns) != 1 {
			t.Errorf("%s ran as %v, want once", reports[i].name, turns)
		}
		if got := l.listed(peers[1], board.name).Holders; len(got) != 1 || int64(got[0].Fence) != fences[i] || got[0].Note != "mine" {
			t.Errorf("%s is held by %+v, want token %d and its note", board.name, got, fences[i])
		}
		l.run(peers[0], "release", board.name)
		l.wantExit(board.visit(peers[1]), 0)
		if turn := board.turns()[0]; turn.fence <= fences[i] {
			t.Errorf("token %d follows the booking's %d", turn.fence, fences[i])
		}
	}
}

func TestTenPeriodsOfOnceGiveTenRuns(t *testing.T) {
	const every, jitter = 5 * time.Second, 500 * time.Millisecond
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	jobs := l.newJobs("report")
	random := rand.New(rand.NewPCG(5, 3))
	for period := 1; period <= 10; period++ {
		time.Sleep(every - intoPeriod(every))
		var fired []*lab.Process
		for _, i := range random.Perm(len(peers)) {
			// Half of the gaps are nothing, so that hosts also race.
			time.Sleep(max(0, time.Duration(random.Int64N(int64(2*jitter)))-jitter))
			for _, j := range jobs {
				fired = append(fired, j.once(peers[i], every))
			}
		}
		for _, p := range fired {
			l.wantExit(p, 0)
			if said := p.Stdout() + p.Stderr(); said != "" {
				t.Errorf("%v would make cron send mail: %s", p, said)
			}
		}
		for _, j := range jobs {
			if turns := j.turns(); len(turns) != period {
				t.Fatalf("%s has run as %v in %d periods", j.name, turns, period)
			}
		}
	}
}
