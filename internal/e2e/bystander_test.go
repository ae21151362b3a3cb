package e2e

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"

	"github.com/peer/peer/internal/lab"
)

func TestHoldersOutlastAnotherMachinesTroubles(t *testing.T) {
	t.Parallel()
	type trouble struct{ begin, end func(*lan, *lab.Peer) }
	up := func(l *lan, p *lab.Peer) { l.up(p) }
	for name, trouble := range map[string]trouble{
		"power cut": {
			func(l *lan, p *lab.Peer) { l.must(p.Host.PowerOff()) },
			func(l *lan, p *lab.Peer) { l.powerOn(p) },
		},
		"stop": {func(l *lan, p *lab.Peer) { l.must(p.Stop()) }, up},
		"pause": {
			func(l *lan, p *lab.Peer) { l.must(p.Process.Signal(syscall.SIGSTOP)) },
			func(l *lan, p *lab.Peer) { l.must(p.Process.Signal(syscall.SIGCONT)) },
		},
	} {
		for _, ledRaft := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/ledRaft=", ledRaft), func(t *testing.T) {
				l := newLAN(t, lab.Config{})
				peers := l.arrange(l.cluster(3), ledRaft)
				first, second := l.occupy(peers[1]), l.occupy(peers[2])
				trouble.begin(l, peers[0])
				l.healthy(peers[1:]...)
				trouble.end(l, peers[0])
				l.healthy(peers...)
				first()
				second()
			})
		}
	}
}

func TestHoldersOutlastQuickRestartsOfTheOthers(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	wantUndisturbed := l.occupy(peers[0])
	for _, p := range []*lab.Peer{peers[2], peers[1], peers[2], peers[1]} {
		l.must(p.Kill())
		l.up(p)
		l.healthy(peers...)
	}
	wantUndisturbed()
}

func TestHoldersOutlastArrivalsAndRepeatedChangesOfRaftLeader(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	wantUndisturbed := l.occupy(peers[0])
	// They outrank the founders, so the coordinator changes and the voters grow to five.
	for _, name := range []string{"d", "e"} {
		p := l.install(l.host(name), "--rank", "10")
		l.up(p)
		peers = append(peers, p)
		l.healthy(peers...)
	}
	l.awaitVoters(peers[0], 5)
	wantUndisturbed()

	nonVoter := l.install(l.host("f"))
	l.up(nonVoter)
	peers = append(peers, nonVoter)
	l.settle(peers...)
	wantUndisturbed = l.occupy(nonVoter)
	for range 2 {
		leader := l.rosterLeader(peers...)
		l.must(leader.Host.PowerOff())
		peers = without(peers, leader)
		l.healthy(peers...)
	}
	wantUndisturbed()
}

func TestHoldersOutlastSlowDisks(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.founders(3)
	var disk lab.Disk
	for _, p := range peers {
		p.Disk = &disk
	}
	peers = l.arrange(l.form(peers...), true)
	first, second := l.occupy(peers[0]), l.occupy(peers[1])

	// Each sync outlasts a lease, and a booking makes every voter write.
	disk.SetDelay(l.lease(peers[0]) * 3 / 2)
	booking := l.start(peers[2], "acquire", "board")
	l.exercise(peers...)
	l.wantExit(booking, 0)
	if disk.Slowed() == 0 {
		t.Error("the booking was made without a sync")
	}
	first()
	second()
}

func TestHoldersOutlastBusyCores(t *testing.T) {
	l := newQuietLAN(t, lab.Config{})
	peers := l.arrange(l.cluster(3), true)
	first, second := l.occupy(peers[0]), l.occupy(peers[1])
	var spinners []*lab.Process
	for range 2 * runtime.NumCPU() {
		spinner, err := peers[0].Shell("timeout 6 sh -c 'while :; do :; done' || true")
		l.must(err)
		spinners = append(spinners, spinner)
	}
	l.exercise(peers...)
	for _, spinner := range spinners {
		l.wantExit(spinner, 0)
	}
	first()
	second()
}
