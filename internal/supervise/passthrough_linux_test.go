package supervise_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func TestStreamsAndDescriptorsPassThrough(t *testing.T) {
	s := newScene(t)
	s.prints("IN\n", `echo in | peer lock $N cat | tr a-z A-Z`)
	const list = `sh -c 'ls /proc/$$/fd' 3</dev/null 4</dev/null 6</dev/null 9</dev/null`
	s.prints(s.run(0, list), "peer lock $N "+list)
	s.prints("[a b][][-n][--][\xff]", `peer lock $N printf '[%s]' 'a b' '' -n -- "$(printf '\377')"`)
	s.prints("y\n141\n", `exec 3>&1; { peer lock $N yes; echo $? >status; } | head -1; cat status`)
	s.prints("unset\n", `unset GOMAXPROCS; peer lock $N sh -c 'echo ${GOMAXPROCS-unset}'`)
	s.prints("200\n", `ulimit -Sn 200; peer lock $N sh -c 'ulimit -n'`)
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	s := newScene(t)
	const masks = `grep -E 'SigIgn|SigBlk' /proc/self/status`
	for _, before := range []string{"", `trap '' HUP INT; `} {
		s.prints(s.run(0, before+masks), before+"peer lock $N "+masks)
	}
	s.prints("alive\n", `trap '' HUP; exec peer lock $N sh -c 'kill -HUP 0; sleep 0.1; echo alive'`)
}

func TestEachSignalArrivesOnce(t *testing.T) {
	for name, sign := range map[string]int{"to the supervisor": 1, "to the group": -1} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			holder := s.start("exec peer lock --ttl 2m --grace 1m $N tool signals").says("ready")
			want := "ready\n"
			for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGTERM} {
				s.signal(sign*holder.pid, sig)
				want += fmt.Sprintf("got %d.\n", sig)
				holder.says(want)
			}
			s.run(1, "peer lock -n $N true")
			s.signal(holder.pid, syscall.SIGUSR2)
			if got := holder.ends(0); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		})
	}
}

// terminal is a shell line on a terminal of its own.
type terminal struct {
	*script
	keyboard *os.File
}

func (s *scene) onTerminal(line string) terminal {
	keyboard, tty, err := pty.Open()
	if err != nil {
		s.Fatal(err)
	}
	defer tty.Close()
	s.Cleanup(func() { keyboard.Close() })
	p := s.prepare(line)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr.Setctty = true
	go func() { _, _ = io.Copy(p, keyboard) }()
	return terminal{p.start(), keyboard}
}

func (t terminal) press(keys string) {
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.scene.Fatal(err)
	}
}

const ctrlC, ctrlZ = "\x03", "\x1a"

func TestCtrlCArrivesOnceAndKillStillWorks(t *testing.T) {
	s := newScene(t)
	term := s.onTerminal("exec peer lock $N tool signals")
	term.says("ready")
	term.press(ctrlC)
	term.says("got 2.")
	s.signal(term.pid, syscall.SIGHUP)
	term.says("got 1.")
	if n := strings.Count(term.output(), "got 2."); n != 1 {
		t.Fatalf("Ctrl-C arrived %d times", n)
	}
	s.signal(term.pid, syscall.SIGINT)
	term.saysTimes(2, "got 2.")
	// With no shell to resume it, a job ignores Ctrl-Z.
	term.press(ctrlZ)
	term.says("^Z")
	s.signal(term.pid, syscall.SIGUSR2)
	term.ends(0)
}

func TestCtrlCEndsALoopAroundTheLock(t *testing.T) {
	s := newScene(t)
	term := s.onTerminal(`exec bash -c 'for i in 1 2; do peer lock $N sh -c "echo ready; exec sleep 60"; done'`)
	term.says("ready")
	term.press(ctrlC)
	term.ends(-2)
}

func TestJobControl(t *testing.T) {
	s := newScene(t)
	s.write("talk", `echo ready; read line; echo "heard $line"; exit 5`)
	term := s.onTerminal(`HISTFILE= exec bash --norc -i`)
	term.press("peer lock $N sh talk\n")
	term.says("ready")
	term.press(ctrlZ)
	term.says("Stopped")
	s.run(1, "peer lock -n $N true")
	term.press("fg; exit\n")
	term.saysTimes(3, "sh talk") // as typed, as stopped, as resumed
	term.press("hello\n")
	term.says("heard hello").ends(5)
}

func TestInteractiveShellUnderTheLock(t *testing.T) {
	s := newScene(t)
	term := s.onTerminal(`HISTFILE= exec peer lock $N bash --norc -i`)
	term.press("sh -c 'echo sleep$((1+1)); exec sleep 60'\n")
	term.says("sleep2")
	term.press(ctrlC)
	term.says("^C")
	term.press("exit $?\n")
	term.ends(130)
}

func TestWaiterIsToldAndLeavesOnCtrlC(t *testing.T) {
	s := newScene(t)
	s.start("exec peer lock --note 'the note' $N tool signals").says("ready")
	term := s.onTerminal("exec peer lock $N touch ran")
	term.says("(tool, pid").says("the note")
	term.press(ctrlC)
	term.ends(-2)
	s.until("the queue is empty", func() bool { return !strings.Contains(s.run(0, "peer locks --json $N"), `"waiters":[{`) })
	s.run(1, "test -e ran")
}
