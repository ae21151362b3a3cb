package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
)

// recipe is the code blocks under one heading of docs/recipes.md.
func (l *lan) recipe(heading string) (blocks []string) {
	l.Helper()
	page, err := os.ReadFile("../../docs/recipes.md")
	l.must(err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		l.Fatalf("there is no recipe called %q", heading)
	}
	return blocks
}

// standIn puts a script on the recipes' PATH, ahead of any real program of that name.
func (l *lan) standIn(name, script string) {
	l.Helper()
	l.must(os.MkdirAll(filepath.Join(l.Dir, "bin"), 0o700))
	l.must(os.WriteFile(filepath.Join(l.Dir, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func (l *lan) cook(p *lab.Peer, script string) *lab.Process {
	l.Helper()
	process, err := p.Shell(fmt.Sprintf("PATH=%s/bin:$PATH\n%s", l.Dir, script))
	l.must(err)
	return process
}

func (l *lan) cookEverywhere(peers []*lab.Peer, script string) (processes []*lab.Process) {
	l.Helper()
	for _, p := range peers {
		processes = append(processes, l.cook(p, script))
	}
	return processes
}

func TestBackupRecipe(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers, backup := l.cluster(3), l.newJob("backup-disk")
	l.standIn("restic", "exec sh "+backup.dir+"/job stay")
	first := l.cook(peers[0], l.recipe("Backup")[0])
	running := backup.awaitOn(peers[0])
	second := l.cook(peers[1], l.recipe("Backup")[0])
	backup.awaitWaiters(peers[2], 1)
	time.Sleep(l.lease(peers[0])) // the ttl is in force once the hold has lasted a moment

	l.must(peers[0].Host.Unplug())
	l.settle(peers[1:]...)
	l.must(peers[0].Host.Plug())
	l.settle(peers...)
	backup.finish(running)
	l.wantExit(first, 0)
	backup.finish(backup.awaitOn(peers[1]))
	l.wantExit(second, 0)
}

func TestCronRecipe(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers, report := l.cluster(3), l.newJob("report")
	l.standIn("make-report", "exec sh "+report.dir+"/job leave")
	command := strings.Join(strings.Fields(l.recipe("Cron")[0])[5:], " ")
	hour := time.Now().Truncate(time.Hour)
	for _, process := range l.cookEverywhere(peers, command) {
		if l.wantExit(process, 0); process.Stdout()+process.Stderr() != "" {
			t.Errorf("cron would mail %q", process.Stdout()+process.Stderr())
		}
	}
	hours := 1 + int(time.Since(hour)/time.Hour)
	if runs := len(report.turns()); runs < 1 || runs > hours {
		t.Errorf("%d runs in %d hours", runs, hours)
	}
}

func TestBoardRecipe(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers, steps := l.cluster(3), l.recipe("Test board")
	l.standIn("flash", `echo "$1"`)
	for i, want := range []string{"board-1\n", "board-2\n"} {
		engineer := l.cook(peers[i], steps[0])
		if l.wantExit(engineer, 0); engineer.Stdout() != want {
			t.Fatalf("flashed %q, want %q", engineer.Stdout(), want)
		}
	}
	ci := l.cook(peers[2], steps[1])
	l.newJob("board-2").awaitWaiters(peers[0], 1)
	l.wantExit(l.cook(peers[1], "board=board-2\n"+steps[2]), 0)
	if l.wantExit(ci, 0); ci.Stdout() != "board-2\n" {
		t.Errorf("the job flashed %q", ci.Stdout())
	}
}

func TestRollingRebootRecipe(t *testing.T) {
	l := newLAN(t, lab.Config{})
	peers, steps := l.cluster(3), l.recipe("Rolling reboot")
	asking := func(candidates []*lab.Peer) []*lab.Peer {
		return slices.DeleteFunc(slices.Clone(candidates), func(p *lab.Peer) bool {
			_, err := os.Stat(filepath.Join(p.Host.Dir, "rebooting"))
			return err != nil
		})
	}
	l.wantExit(l.cook(peers[0], steps[1]), 0) // a boot with no booking
	// A function, so that no slip in PATH can reach the real reboot.
	l.cookEverywhere(peers, "reboot() { touch rebooting; }\n"+steps[0])
	for left := peers; len(left) > 0; {
		l.eventually(func() error {
			if len(asking(left)) == 0 {
				return fmt.Errorf("none of %d machines reboots", len(left))
			}
			return nil
		})
		p := asking(left)[0]
		left = without(left, p)
		l.must(p.Host.PowerOff())
		l.settle(without(peers, p)...)
		l.powerOn(p)
		l.settle(peers...)
		if others := asking(left); len(others) > 0 {
			t.Fatalf("%s reboots while %s has the slot", others[0].Host.Name, p.Host.Name)
		}
		l.wantExit(l.cook(p, steps[1]), 0)
	}
}

func TestFloatingAddressRecipe(t *testing.T) {
	const address = "198.51.100.50"
	l := newLAN(t, lab.Config{})
	peers := l.cluster(3)
	has := func(p *lab.Peer) (found bool) {
		l.must(p.Host.Do(func() error {
			addresses, err := net.InterfaceAddrs()
			found = slices.ContainsFunc(addresses, func(a net.Addr) bool { return a.String() == address+"/32" })
			return err
		}))
		return found
	}
	client := l.host("client")
	l.must(client.IP("route add " + address + " dev eth0"))
	// The moment that it is seen on the new leader, it must be gone from the old.
	movesTo := func(next, old *lab.Peer) {
		t.Helper()
		l.eventually(func() error {
			if !has(next) {
				return fmt.Errorf("%s lacks the address", next.Host.Name)
			}
			return nil
		})
		if has(old) {
			t.Fatalf("both %s and %s have the address", old.Host.Name, next.Host.Name)
		}
		l.shell(client, "arping -q -f -w 30 -I eth0 "+address)
	}

	recipe := l.recipe("Floating address")[0]
	top := l.cook(peers[2], recipe)
	movesTo(peers[2], peers[1])
	l.cookEverywhere(peers[:2], recipe)
	l.newJob("web-address").awaitWaiters(peers[0], 2)
	if leader := l.run(peers[0], "leader", "web-address"); !strings.Contains(leader, address) {
		t.Errorf("the leader is shown as %q", leader)
	}
	l.must(peers[2].Host.Unplug())
	movesTo(peers[1], peers[2])
	l.must(peers[2].Host.Plug())
	movesTo(peers[2], peers[1])
	l.must(top.Signal(syscall.SIGKILL))
	movesTo(peers[1], peers[2])
}
