package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
)

// measure runs each trial on a LAN of its own, and reports the median and the worst.
func measure(b *testing.B, trial func(*lan) time.Duration) {
	var times []time.Duration
	for b.Loop() {
		l := newQuietLAN(b, lab.Config{})
		times = append(times, trial(l))
		for _, p := range l.Processes() {
			if p.Running() {
				l.must(p.Host.PowerOff())
			}
		}
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
	b.ReportMetric(times[len(times)-1].Seconds(), "worst-s")
}

func BenchmarkReadyAfterThirdStart(b *testing.B) {
	measure(b, func(l *lan) time.Duration {
		peers := l.founders(3)
		l.up(peers[:2]...)
		time.Sleep(3 * time.Second) // past any burst of beacons at start-up
		l.up(peers[2])
		for _, p := range peers {
			l.run(p, "status", "--wait", patience.String())
		}
		return time.Since(peers[2].Process.Started)
	})
}

func BenchmarkTakeoverAfterLeadersMachineDies(b *testing.B) {
	for _, ledRaft := range []bool{true, false} {
		b.Run(fmt.Sprint("ledRaft=", ledRaft), func(b *testing.B) {
			measure(b, func(l *lan) time.Duration {
				peers := l.arrange(l.cluster(3), ledRaft)
				j := l.contest(peers...)
				return j.takeover(peers[0], peers[1])
			})
		})
	}
}

func BenchmarkTakeoverAfterDefaultHoldersMachineDies(b *testing.B) {
	measure(b, func(l *lan) time.Duration {
		peers := l.cluster(3)
		return l.backups(peers[2], peers[0])[0].takeover(peers[2], peers[0])
	})
}

// takeover cuts from's power and times the job's next start, which must be on to.
func (j *job) takeover(from, to *lab.Peer) time.Duration {
	j.Helper()
	before := len(j.turns())
	time.Sleep(rand.N(j.lease(from))) // so that the cut falls anywhere between two renewals
	cut := time.Now()
	j.must(from.Host.PowerOff())
	for len(j.turns()) == before && time.Since(cut) < patience {
		time.Sleep(2 * time.Millisecond)
	}
	took := time.Since(cut)
	if turns := j.turns(); len(turns) != before+1 || turns[before].host != to.Host.Name {
		j.Fatalf("the turns are %v, want the last on %s", turns, to.Host.Name)
	}
	return took
}
