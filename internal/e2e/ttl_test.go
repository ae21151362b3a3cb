package e2e

import (
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
)

// backup is a lock held on default settings, with a waiter on another machine.
type backup struct {
	*job
	holder, waiter *lab.Process
	turn           turn
}

// backups starts one on each algorithm, and waits until their ttls are in force.
func (l *lan) backups(holder, waiter *lab.Peer) (backups []backup) {
	l.Helper()
	for _, j := range l.newJobs("backup") {
		b := backup{job: j, holder: j.hold(holder), turn: j.awaitOn(holder), waiter: j.visit(waiter)}
		j.awaitWaiters(waiter, 1)
		backups = append(backups, b)
	}
	// A hold is written to the log once it has lasted 100 ms, and a machine's writes are in order.
	time.Sleep(500 * time.Millisecond)
	l.run(holder, "acquire", "written-after")
	l.run(holder, "release", "written-after")
	return backups
}

// wantCarriedOn checks that the holder still runs with its token, and then lets the waiter have its turn.
func (b backup) wantCarriedOn(witness *lab.Peer) {
	b.Helper()
	lock := b.listed(witness, b.name)
	if len(lock.Holders) != 1 || int64(lock.Holders[0].Fence) != b.turn.fence || !b.waiter.Running() {
		b.Fatalf("want %s still held with token %d: %+v", b.name, b.turn.fence, lock)
	}
	b.finish(b.turn)
	b.wantExit(b.holder, 0)
	b.wantExit(b.waiter, 0)
}

func TestDefaultLockRidesOutABlip(t *testing.T) {
	t.Parallel()
	const defaultTTL = 10 * time.Second
	for name, blip := range map[string]func(*lan, *lab.Peer){
		"five-second cut": func(l *lan, p *lab.Peer) {
			l.must(p.Host.Unplug())
			time.Sleep(5 * time.Second)
			l.must(p.Host.Plug())
		},
		"peer restarted": func(l *lan, p *lab.Peer) {
			l.must(p.Stop())
			l.up(p)
		},
		"peer killed": func(l *lan, p *lab.Peer) {
			l.must(p.Kill())
			time.Sleep(2 * time.Second)
			l.up(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.cluster(3)
			backups := l.backups(peers[2], peers[0])
			// A hold that was not taken back would have ended by then.
			expiry := time.After(defaultTTL + time.Second)
			blip(l, peers[2])
			l.healthy(peers...)
			<-expiry
			for _, b := range backups {
				b.wantCarriedOn(peers[1])
			}
		})
	}
}

func TestHolderThatStaysAwayIsStoppedBeforeTheWaiterStarts(t *testing.T) {
	t.Parallel()
	for name, vanish := range map[string]func(*lab.Peer) error{
		"cable pulled": func(p *lab.Peer) error { return p.Host.Unplug() },
		"peer killed":  (*lab.Peer).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.cluster(3)
			backups := l.backups(peers[2], peers[0])
			l.must(vanish(peers[2]))
			for _, b := range backups {
				l.wantExit(b.waiter, 0)
				l.wantExit(b.holder, exitLost)
			}
		})
	}
}

func TestWaiterIsServedAfterTheHoldersMachineDies(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	backups := l.backups(peers[2], peers[0])
	l.must(peers[2].Host.PowerOff())
	l.healthy(peers[:2]...)
	for _, b := range backups {
		l.wantExit(b.waiter, 0)
	}
}
