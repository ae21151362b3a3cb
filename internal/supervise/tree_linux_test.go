package supervise_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/internal/lab/labtest"
)

// stubbornTree starts processes that are hard to stop. While any lives, "tool probe" fails.
const stubbornTree = `
ulimit -c 0
exec 9>alive; tool claim
echo command $$ guardian $PPID
exec 8>&1 >/dev/null 2>&1
stubborn='trap "" TERM INT HUP QUIT; echo started >&8; exec sleep 60 8>&-'
sh -c "sh -c '$stubborn' & exec 8>&-; wait" &
tool detach "$stubborn" &
(tool detach "($stubborn) &" &)
`

// holdTree runs a stubborn tree under $N, with last as the command's last line.
func (s *scene) holdTree(flags, last string) *script {
	s.Helper()
	s.write("tree", stubbornTree+last)
	return s.start("exec peer lock --grace 0.2 "+flags+" $N sh tree").saysTimes(3, "started")
}

// pids reads what a stubborn tree says first.
func (p *script) pids() (command, guardian int) {
	p.scene.Helper()
	if _, err := fmt.Sscanf(p.output(), "command %d guardian %d", &command, &guardian); err != nil {
		p.scene.Fatal(err)
	}
	return command, guardian
}

// successor queues a command that fails if any of the tree is alive when it starts.
func (s *scene) successor() *script {
	s.Helper()
	next := s.start("exec peer lock $N tool probe")
	s.queued()
	return next
}

func TestTreeDiesBeforeTheNextHolderStarts(t *testing.T) {
	const term, interrupt, hangup, quit, kill = syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL
	for _, c := range []struct {
		target string
		signal syscall.Signal
		status int
	}{
		{"supervisor", term, 143}, {"supervisor", interrupt, 130}, {"supervisor", hangup, 129}, {"supervisor", quit, 131}, {"supervisor", kill, -9},
		{"guardian", term, 143}, {"guardian", interrupt, 130}, {"guardian", hangup, 129}, {"guardian", quit, 131}, {"guardian", kill, 75},
		{"group", term, 143}, {"group", interrupt, -2}, {"group", hangup, 129}, {"group", quit, 131}, {"group", kill, -9},
		{"command", term, 143}, {"command", kill, 137},
	} {
		t.Run(fmt.Sprint(c.target, " ", c.signal), func(t *testing.T) {
			s := newScene(t)
			holder := s.holdTree("", "exec sleep 60")
			next := s.successor()
			command, guardian := holder.pids()
			s.signal(map[string]int{
				"supervisor": holder.pid, "group": -holder.pid, "guardian": guardian, "command": command,
			}[c.target], c.signal)
			next.ends(0)
			holder.ends(c.status)
			s.until("no helper is left", func() bool { return len(s.processes("")) == 0 })
		})
	}
}

func TestAStoppedOrKilledHelperChangesNothing(t *testing.T) {
	for _, c := range []struct {
		name   string
		signal syscall.Signal
	}{{"lock-guardian", syscall.SIGSTOP}, {"lock-witness", syscall.SIGSTOP}, {"lock-witness", syscall.SIGKILL}} {
		t.Run(fmt.Sprint(c.name, " ", c.signal), func(t *testing.T) {
			s := newScene(t)
			holder := s.holdTree("", "exec sleep 60")
			s.signal(s.childOf(holder.pid, c.name), c.signal)
			next := s.successor()
			s.run(1, "tool probe")
			s.signal(holder.pid, syscall.SIGTERM)
			next.ends(0)
			holder.ends(143)
		})
	}
}

func TestStoppedSupervisorDoesNotDelayTheRelease(t *testing.T) {
	s := newScene(t)
	holder := s.holdTree("", "exec sleep 60")
	s.signal(holder.pid, syscall.SIGSTOP)
	next := s.successor()
	command, _ := holder.pids()
	s.signal(command, syscall.SIGTERM)
	next.ends(0)
	s.signal(holder.pid, syscall.SIGCONT)
	holder.ends(143)
}

func TestForkLoopsAreCaught(t *testing.T) {
	s := newScene(t)
	// One process that keeps changing its pid, and one that keeps making orphans. Both end by themselves in time.
	s.write("hop", `[ $1 -gt 0 ] && [ -e hop ] && { sh hop $(($1 - 1)) & }`)
	holder := s.holdTree("", `trap '' TERM; sh hop 20000
		for i in $(seq 500); do (sleep 60 &); sleep 0.01; done &
		echo looping >&8; exec sleep 60`).says("looping")
	defer os.Remove(s.dir + "/hop")
	next := s.successor()
	s.signal(holder.pid, syscall.SIGTERM)
	next.ends(0)
	holder.ends(137)
}

func TestNestedLocksBothOutlastTheTree(t *testing.T) {
	s := newScene(t)
	s.write("tree", stubbornTree+"exec sleep 60")
	outer := s.start("exec peer lock outer$N peer lock $N sh tree").saysTimes(3, "started")
	next, nextOuter := s.successor(), s.start("peer lock outer$N tool probe")
	s.signal(outer.pid, syscall.SIGKILL)
	next.ends(0)
	nextOuter.ends(0)
}

// ownPeer starts a peer that the scene's scripts then use.
func (s *scene) ownPeer(name, flags string) *script {
	s.Helper()
	s.env = append(s.env, "PEER_SOCKET="+s.dir+"/"+name+".sock")
	up := s.start(upLine(name, flags))
	s.run(0, "peer status --wait 30")
	return up
}

func TestTreeDiesWhenThePeerFails(t *testing.T) {
	for _, c := range []struct {
		name          string
		peer          syscall.Signal
		stopOurselves bool
	}{{"killed", syscall.SIGKILL, false}, {"stopped", syscall.SIGSTOP, false}, {"stopped with the job", syscall.SIGSTOP, true}} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			s.env = append(s.env, "PEER_KEY="+strings.TrimSpace(s.run(0, "peer keygen")))
			port := freePort()
			s.ownPeer("voter", "--expect 1 --lease 2s --port "+port)
			failing := s.ownPeer("member", "--lease 2s --join 127.0.0.1:"+port)
			holder := s.holdTree("--ttl 2.5", "trap 'echo told >&8' TERM; while :; do sleep 60 & wait; done")
			s.env = append(s.env, "PEER_SOCKET="+s.dir+"/voter.sock")
			next := s.successor()
			if c.stopOurselves {
				s.signal(-holder.pid, syscall.SIGSTOP)
			}
			s.signal(failing.pid, c.peer)
			next.ends(0)
			if c.stopOurselves {
				s.signal(-holder.pid, syscall.SIGCONT)
			}
			holder.says("was stopped").ends(75)
		})
	}
}

func TestAPauseLongerThanTheTTLCostsNothing(t *testing.T) {
	s := newScene(t)
	s.ownPeer("own", "--expect 1 --lease 2s")
	holder := s.start("exec peer lock --ttl 2.5 $N tool signals").says("ready")
	s.signal(-holder.pid, syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	s.signal(-holder.pid, syscall.SIGCONT)
	time.Sleep(1500 * time.Millisecond) // past the supervisor's time for catching up
	s.signal(holder.pid, syscall.SIGUSR2)
	holder.ends(0)
}

func TestWorksWithoutRoot(t *testing.T) {
	s := newScene(t)
	if os.Getuid() == 0 {
		s.user = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	s.ownPeer("own", "--expect 1 --lease 8s")
	holder := s.holdTree("", "exec sleep 60")
	next := s.successor()
	s.signal(-holder.pid, syscall.SIGKILL)
	next.ends(0)
}

func TestLeftoversKeepTheLock(t *testing.T) {
	s := newScene(t)
	// The run ends only when the output does, on descriptor 7 too.
	s.run(3, `peer lock $N sh -c 'exec 9>alive >/dev/null 2>&1 7>&-; tool claim; while [ ! -e stop ]; do sleep 0.05; done & exit 3' 7>&1`)
	next := s.successor()
	s.write("stop", "")
	next.ends(0)
	s.until("no helper is left", func() bool { return len(s.processes("")) == 0 })
}

func TestLeftoversHaveTwoKeepers(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP} {
		t.Run(sig.String(), func(t *testing.T) {
			s := newScene(t)
			holder := s.holdTree("", "")
			holder.ends(0)
			_, guardian := holder.pids()
			next := s.successor()
			s.signal(guardian, sig)
			if sig == syscall.SIGSTOP {
				s.run(0, "peer break $N")
			}
			next.ends(0)
		})
	}
}

func TestCloseLeavesLeftoversBe(t *testing.T) {
	s := newScene(t)
	s.holdTree("-o", "").ends(0)
	s.run(0, "peer lock $N true")
	s.run(1, "tool probe")
}

func TestChildrenFromBeforeAreSpared(t *testing.T) {
	s := newScene(t)
	holder := s.start(`(exec 9>alive; tool claim; echo claimed; exec sleep 60 >/dev/null 2>&1) &
		exec peer lock $N tool signals`).says("claimed").says("ready")
	s.signal(s.childOf(holder.pid, "lock-guardian"), syscall.SIGKILL)
	holder.ends(75)
	s.run(1, "tool probe")
}

func TestGuardianKilledWhileWaitingIsReplaced(t *testing.T) {
	s := newScene(t)
	holder := s.holdTree("", "exec sleep 60")
	next := s.successor()
	s.signal(s.childOf(next.pid, "lock-guardian"), syscall.SIGKILL)
	s.signal(holder.pid, syscall.SIGTERM)
	next.ends(0)
}

func TestAsPID1(t *testing.T) {
	s := newScene(t)
	s.write("init", `(sleep 0.01 &); trap 'exit 7' TERM; echo ready; while :; do sleep 60 & wait; done`)
	const unshare = "unshare --pid --fork "
	labtest.New(t, lab.Config{}) // only for its check that namespaces can be made
	outside := s.start("exec " + unshare + "--mount-proc peer lock $N sh init").says("ready")
	s.signal(s.childOf(outside.pid, "peer"), syscall.SIGTERM)
	outside.ends(7)
	s.run(4, unshare+`--mount-proc peer lock $N sh -c 'sleep 60 & exit 4'`)
	if out := s.run(69, unshare+"peer lock $N true"); !strings.Contains(out, "/proc") {
		t.Fatalf("with another namespace's /proc it said %q", out)
	}
}
