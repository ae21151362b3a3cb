package supervise_test

import (
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestLockStatuses(t *testing.T) {
	s := newScene(t)
	s.write("plain", "exit 6\n")
	s.write("crlf", "#!/bin/sh\r\nexit 0\r\n")
	s.start("exec peer lock held$N tool signals").says("ready")
	s.start("exec peer lock -s read$N tool signals").says("ready")
	for status, lines := range map[int][]string{
		0:   {"-xn $N true", "-w5 $N -- true", "$N -w 0 -- true", "-sn read$N true", "-nE0 held$N false", "$N --command true"},
		1:   {"-n held$N true", "-w 0 held$N true", "held$N --timeout 50ms -- true", "-sn held$N true", "-n read$N true", "-n --all $N,held$N true"},
		6:   {"$N ./plain", "$N -c 'exit 6'", "-n --conflict-exit-code=6 held$N true"},
		138: {"$N -c 'kill -USR1 $$'"},
		64: {"", "$N", "'' true", "--nope $N true", "$N -c true extra", "-sx $N true", "--slots 0 $N true", "-s --slots 2 $N true",
			"--any a,,b true", "--ttl 0 $N true", "--ttl 1 $N true", "--grace 10 $N true", "-E 256 $N true"},
		68: {"--socket nowhere $N true"},
		69: {"$N no-such-command", "$N ./crlf", "$N /", "$N /dev/null", "$N ''"},
	} {
		for _, line := range lines {
			wantLines := 0
			if status >= 64 && status < 128 {
				wantLines = 1
			}
			if out := s.run(status, "peer lock "+line); strings.Count(out, "\n") != wantLines {
				t.Errorf("peer lock %s said %q", line, out)
			}
		}
	}
}

func TestLockEnvironment(t *testing.T) {
	s := newScene(t)
	s.write("show", `echo "$PEER_LOCK ${PEER_SLOT-none} ${PEER_FENCES-none}" | sed "s/=$PEER_FENCE/=T/g; s/$N/N/g"`)
	s.prints("N 0 none\n", "peer lock --slots 1 $N sh show")
	s.prints("aN,bN none aN=T,bN=T\n", "peer lock --all a$N,b$N sh show")
	s.prints("bN none none\n", "peer lock a$N peer lock --any a$N,b$N sh show")
	s.prints("N none none\n", "peer lock --all a$N,b$N peer lock --slots 2 c$N peer lock $N sh show")
	s.run(0, `[ $(peer lock $N printenv PEER_FENCE) -lt $(peer lock $N printenv PEER_FENCE) ]`)
}

func TestNoQuorumIsSaidOnce(t *testing.T) {
	s := newScene(t)
	s.env = append(s.env, "PEER_SOCKET="+s.dir+"/socket")
	s.start(upLine("data", "--expect 3"))
	s.until("the peer listens", func() bool { return s.run(0, "test -S socket || echo no") == "" })
	waiter := s.start("exec peer lock $N echo ran").says("no quorum")
	s.run(68, "peer lock -n $N true")
	s.run(68, "peer lock -w 0.3 $N true")
	s.signal(waiter.pid, syscall.SIGTERM)
	if out := waiter.ends(143); strings.Count(out, "\n") != 1 {
		t.Fatalf("it said %q", out)
	}
}

func TestBrokenLockGivesTheGrace(t *testing.T) {
	s := newScene(t)
	holder := s.start(`exec peer lock --ttl 1m --grace 20 $N sh -c 'trap "sleep 0.3; echo tidied; exit 0" TERM; echo ready; sleep 60 & wait'`).says("ready")
	s.run(0, "peer break $N")
	holder.says("tidied").ends(75)
}

func TestOnce(t *testing.T) {
	s := newScene(t)
	const once = "peer once --every 3650d $N "
	s.run(69, once+"no-such-command")
	s.run(64, "peer once $N true")
	s.run(3, once+"-- sh -c 'exit 3'")
	s.prints("", once+"echo again")
}

// leads is a leader that fails with 9 if another is still alive.
const leads = `exec 9>>alive; tool probe || exit 9; tool claim; echo leading; sleep 60 & wait`

func TestHigherRankTakesOverAndHandsBack(t *testing.T) {
	s := newScene(t)
	s.write("lead", leads)
	low := s.start("exec peer elect $N --rank 1 --value here -- sh lead").says("leading")
	if out := s.run(0, "peer leader $N"); !strings.Contains(out, "here") {
		t.Errorf("the value is not in %q", out)
	}
	high := s.start("exec peer elect $N --rank 2 -- sh lead").says("leading")
	s.signal(high.pid, syscall.SIGTERM)
	high.ends(143)
	low.saysTimes(2, "leading")

	polite := s.start("exec peer elect --no-preempt --rank 3 $N sh lead")
	time.Sleep(300 * time.Millisecond)
	if polite.output() != "" {
		t.Fatal("--no-preempt deposed the leader")
	}
	s.signal(low.pid, syscall.SIGKILL)
	polite.says("leading")
}

func TestLeaderResignsWithItsStatus(t *testing.T) {
	s := newScene(t)
	s.run(4, "peer elect $N sh -c 'exec 9>alive; tool claim; sleep 60 & exit 4'")
	s.run(0, "tool probe")
	s.run(0, "peer elect --restart $N true")
	s.run(4, "peer elect --check true --restart=false $N sh -c 'exit 4'")
	s.run(69, "peer elect $N no-such-command")
	s.run(64, "peer elect --check-interval 1 $N true")
}

func TestOnlyTheHealthyLead(t *testing.T) {
	s := newScene(t)
	s.write("lead", leads)
	low := s.start("exec peer elect --rank 1 $N sh lead").says("leading")
	high := s.start("exec peer elect --rank 2 --check 'test -e well' --check-interval 50ms $N sh lead").says("check failed")
	s.write("well", "")
	high.says("leading")
	s.run(0, "rm well")
	low.saysTimes(2, "leading")
	s.start("exec peer elect --check 'sleep 60' --check-timeout 50ms $N true").says("longer than 50ms")
	s.signal(high.pid, syscall.SIGHUP)
	if out := high.ends(129); strings.Count(out, "leading") != 1 {
		t.Fatalf("it said %q", out)
	}
}

func TestFailingLeaderBacksOff(t *testing.T) {
	s := newScene(t)
	s.write("lead", leads)
	low := s.start("exec peer elect --rank 1 $N sh lead").says("leading")
	high := s.start("exec peer elect --rank 2 --restart $N false").says("again in 1s").says("again in 2s")
	low.saysTimes(2, "leading")
	s.signal(high.pid, syscall.SIGTERM)
	high.ends(143)
}

func TestCandidateOutlastsItsPeer(t *testing.T) {
	s := newScene(t)
	s.write("lead", leads)
	up := s.ownPeer("own", "--expect 1 --lease 1s")
	leader := s.start("exec peer elect $N sh lead").says("leading")
	s.signal(up.pid, syscall.SIGKILL)
	up.ends(-9)
	leader.says("was stopped")
	s.ownPeer("own", "--expect 1 --lease 1s")
	leader.saysTimes(2, "leading")
}
