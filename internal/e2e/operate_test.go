package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/peer/peer/internal/lab"
)

func TestKeyRotationDisturbsNobodyAndTellsTheMachineThatWasOff(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	on, off := peers[:2], peers[2]
	l.must(off.Host.PowerOff())
	l.settle(on...)

	wantUndisturbed := l.occupy(on[0])
	newKey := filepath.Join(l.Dir, "new.key")
	l.must(os.WriteFile(newKey, []byte(l.run(on[1], "key", "rotate", "--yes")), 0o600))
	l.powerOn(off)
	l.eventually(func() error {
		if s := l.status(off); s.Ready || !strings.Contains(s.Reason, "rotated") {
			return fmt.Errorf("the machine with the old key says %+v", s)
		}
		return nil
	})
	l.must(off.Stop())
	off.KeyFile = newKey
	l.up(off)
	l.settle(peers...)
	wantUndisturbed()

	// Its key file is out of date, but its data directory is not.
	l.must(on[0].Kill())
	l.up(on[0])
	l.healthy(peers...)
}

func TestTheOthersCarryOnAfterLeaveAndForget(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(5)
	wantUndisturbed := l.occupy(peers[0])
	l.run(peers[4], "leave", "--yes")
	l.wantExit(peers[4].Process, 0)
	l.must(peers[3].Host.PowerOff())
	l.settle(peers[:3]...)
	if len(l.status(peers[0]).Absent) > 0 {
		l.run(peers[0], "forget", "--yes", peers[3].Host.Name)
	}
	l.awaitVoters(peers[0], 3)
	wantUndisturbed()

	// Two of the first five are now a majority.
	l.must(peers[2].Host.PowerOff())
	l.healthy(peers[:2]...)
}

func TestRecoveryKeepsTokensRisingAndTakesTheOldVotersBack(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	survivor, lost := peers[0], peers[1:]
	l.must(survivor.Host.Unplug())
	l.healthy(lost...) // tokens that the survivor never hears of
	for _, p := range lost {
		l.must(p.Host.PowerOff())
	}
	l.must(survivor.Host.Plug())
	l.wantExit(l.start(survivor, "lock", "-n", "x", "true"), exitUnavailable)
	l.run(survivor, "recover", "--yes")
	l.healthy(survivor)

	l.powerOn(lost[0])
	l.healthy(peers[:2]...)
}
