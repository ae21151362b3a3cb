package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/lab"
)

func TestAnyMajorityReturnsAfterAPowerCut(t *testing.T) {
	t.Parallel()
	for size, returns := range map[int][][]int{
		3: {{0, 1}, {2, 0}, {1, 2}},
		5: {{0, 1, 2}, {4, 3, 0}, {1, 4, 2}},
	} {
		t.Run(fmt.Sprint(size, " voters"), func(t *testing.T) {
			l := newLAN(t, lab.Config{Stack: lab.IPv4Only})
			peers := l.cluster(size)
			l.exercise(peers...)
			for round, order := range returns {
				for _, h := range hosts(peers...) {
					l.must(h.PowerOff())
				}
				var back []*lab.Peer
				for _, i := range order {
					if len(back) > 0 && l.status(back[0]).Ready {
						t.Fatalf("ready with %d of %d voters", len(back), size)
					}
					l.must(peers[i].Host.SetAddr(l.Address(100 + 10*round + i)))
					l.powerOn(peers[i])
					back = append(back, peers[i])
				}
				l.healthy(back...)
			}
		})
	}
}

func TestWipedMachineReturnsAsANewNode(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	l.exercise(peers...)
	wantUndisturbed := l.occupy(peers[0])
	wiped := peers[2]
	before := l.status(wiped)
	l.must(wiped.Kill())
	l.must(os.RemoveAll(wiped.DataDir))
	l.up(wiped) // still with --expect
	l.healthy(peers...)
	if after := l.status(wiped); after.Node == before.Node || after.Cluster != before.Cluster {
		t.Errorf("it was %+v and is %+v", before, after)
	}
	wantUndisturbed()
}

func TestCloneAddsNoVoteAndLeavesTheOriginalAlone(t *testing.T) {
	t.Parallel()
	for _, sameMachine := range []bool{true, false} {
		t.Run(fmt.Sprint("sameMachine=", sameMachine), func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			peers := l.cluster(3)
			original := peers[2]
			before := l.status(original)
			wantUndisturbed := l.occupy(original)
			h := original.Host
			if !sameMachine {
				h = l.host(h.Name)
			}
			clone := l.install(h, original.Flags...)
			l.shell(h, fmt.Sprintf("cp -a %s %s", original.DataDir, clone.DataDir))
			l.up(clone)
			l.healthy(append(peers, clone)...)
			if s := l.status(clone); s.Node == before.Node || !slices.Equal(voters(s.Members), voters(before.Members)) {
				t.Errorf("the original was %+v and the clone is %+v", before, s)
			}
			wantUndisturbed()

			// One voter and its clone are no majority.
			l.must(peers[0].Host.PowerOff())
			l.must(peers[1].Host.PowerOff())
			l.outlastLeases(original)
			for _, p := range []*lab.Peer{original, clone} {
				l.wantExit(l.probes[0].visit(p, "-n"), exitUnavailable)
			}
		})
	}
}

// newDisk makes a file system in a file. One with small inodes keeps no birth times.
func (l *lan) newDisk(h *lab.Host, inodeSize int) (image string) {
	l.Helper()
	image = filepath.Join(h.Dir, "disk.img")
	l.shell(h, fmt.Sprintf("truncate -s 16M %s; mkfs.ext4 -q -I %d %[1]s", image, inodeSize))
	return image
}

// mount puts p's data directory on a file system of its own, which only p's host sees.
func (l *lan) mount(p *lab.Peer, what string) {
	l.Helper()
	l.shell(p.Host, fmt.Sprintf("mkdir -p %s; mount %s %[1]s", p.DataDir, what))
}

func (l *lan) wantSameVoter(p *lab.Peer, before api.Status) {
	l.Helper()
	if s := l.status(p); s.Node != before.Node || !slices.Equal(voters(s.Members), voters(before.Members)) {
		l.Errorf("it was %+v and is %+v", before, s)
	}
}

func TestContainerRecreatedOnItsVolumeIsTheSameNode(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	old := peers[2]
	before := l.status(old)
	l.must(old.Host.PowerOff())
	peers[2] = l.install(l.host("recreated"), old.Flags...)
	l.mount(peers[2], "--bind "+old.DataDir)
	l.up(peers[2])
	l.healthy(peers...)
	l.wantSameVoter(peers[2], before)
}

func TestDiskMovedToAnotherMachineIsTheSameNode(t *testing.T) {
	t.Parallel()
	for name, inodeSize := range map[string]int{"with birth times": 256, "without": 128} {
		t.Run(name, func(t *testing.T) {
			l := newLAN(t, lab.Config{})
			old := l.founders(1)[0]
			image := l.newDisk(old.Host, inodeSize)
			l.mount(old, image)
			l.exercise(l.form(old)...)
			before := l.status(old)
			l.must(old.Stop())
			l.shell(old.Host, "umount "+old.DataDir)

			moved := l.install(l.host("b"))
			l.mount(moved, image)
			l.up(moved)
			l.healthy(moved)
			l.wantSameVoter(moved, before)
		})
	}
}

func TestNewNetworkCardChangesNothing(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	p := peers[2]
	before := l.status(p)
	l.must(p.Host.ReplaceCard())
	l.outlastLeases(p)
	l.healthy(peers...)

	l.must(p.Host.PowerOff())
	l.must(p.Host.ReplaceCard())
	l.powerOn(p)
	l.healthy(peers...)
	l.wantSameVoter(p, before)
}

func TestTwinsFromADiskImageAreCaught(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers := l.founders(3)
	original := peers[0]
	image := l.newDisk(original.Host, 256)
	l.mount(original, image)
	l.form(peers...)
	node := l.status(original).Node

	twin := l.install(l.host("a"), original.Flags...)
	l.must(original.Stop())
	l.shell(original.Host, fmt.Sprintf("umount %s; cp %s %[2]s.twin", original.DataDir, image))
	l.mount(original, image)
	l.mount(twin, image+".twin")
	l.up(original)
	l.settle(peers...)
	l.up(twin)

	l.eventually(func() error {
		for _, p := range []*lab.Peer{original, twin} {
			if said := p.Process.Stderr(); strings.Contains(said, "image") {
				return nil
			}
		}
		return fmt.Errorf("neither twin of node %s has spoken of a disk image", node)
	})
	l.exercise(peers[1:]...)
	l.must(twin.Host.PowerOff())
	l.healthy(peers...)
}

// wantRefusal checks that the peer exits with one line that has the words.
func (l *lan) wantRefusal(p *lab.Peer, words string) {
	l.Helper()
	status, err := p.Process.Wait(patience)
	l.must(err)
	lines := strings.Split(strings.TrimSpace(p.Process.Stderr()), "\n")
	if last := lines[len(lines)-1]; status <= 0 || !strings.Contains(last, words) || !strings.Contains(last, p.DataDir) {
		l.Fatalf("exit status %d after %q; want a failure that names the directory and says %q", status, last, words)
	}
}

func TestBadDiskIsAClearErrorAndNoFreshStart(t *testing.T) {
	l := newLAN(t, lab.Config{})
	p := l.founders(1)[0]
	l.mount(p, "-t tmpfs -o size=1m small")
	l.exercise(l.form(p)...)
	before := l.status(p)
	for _, c := range []struct{ words, fault, cure string }{
		{"full disk", "cat /dev/zero > filler || true", "rm filler"},
		{"read-only disk", "mount -o remount,ro .", "mount -o remount,rw ."},
		{"damaged", "cp state.db ..; truncate -s 9000 state.db", "cat ../state.db > state.db"},
		{"damaged", "mv state.db aside", "mv aside state.db"},
	} {
		l.must(p.Stop())
		l.shell(p.Host, "cd "+p.DataDir+"; "+c.fault)
		l.up(p)
		l.wantRefusal(p, c.words)
		l.shell(p.Host, "cd "+p.DataDir+"; "+c.cure)
		l.up(p)
		l.healthy(p)
		l.wantSameVoter(p, before)
	}
}

func TestDiskThatFillsStopsThePeerAndLosesNothing(t *testing.T) {
	l := newLAN(t, lab.Config{})
	p := l.founders(1)[0]
	l.mount(p, "-t tmpfs -o size=1m small")
	l.form(p)
	l.run(p, "acquire", "board")
	l.shell(p.Host, "cat /dev/zero > "+p.DataDir+"/filler || true")
	bookings, err := p.Shell(fmt.Sprintf("for i in $(seq 500); do peer acquire --note %s n$i || exit; done", strings.Repeat("n", api.MaxText)))
	l.must(err)
	l.wantExit(bookings, exitUnavailable)
	l.wantRefusal(p, "full disk")

	l.shell(p.Host, "rm "+p.DataDir+"/filler")
	l.up(p)
	l.healthy(p)
	l.wantExit(l.start(p, "lock", "-n", "board", "true"), exitBusy)
}
