package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
)

// mustLeaveNothing checks that the demo removed its files, and ended each process that it named.
func mustLeaveNothing(t *testing.T, m *machine, demo *process) {
	t.Helper()
	if left, err := os.ReadDir(m.dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
	for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(demo.stdout.String(), -1) {
		if pid, _ := strconv.Atoi(match[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is still there", pid)
		}
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	for line, want := range map[string][]string{
		"tour":      {"It reads 600", "takes over after", "rejoins"},
		"bully":     {"─ ELECTION ─", "─ ANSWER ─", "─ COORDINATOR ─", "× killed", "┳ leads"},
		"broadcast": {"─ REQUEST ─", "─ OK ─", "┳ enters"},
		"central":   {"─ REQUEST ─", "─ GRANT ─", "─ DENY ─", "─ RELEASE ─"},
		"ring":      {"─ TOKEN ─", "┻ leaves"},
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t).with("PEER_LEASE=not for the demo")
			args := []string{"demo"}
			if line != "tour" {
				args = append(args, line)
			}
			demo := m.start(args...)
			demo.exits(0)
			mustContain(t, demo.stdout.String(), want...)
			mustLeaveNothing(t, m, demo)
		})
	}
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	demo := m.start("demo", "--keep")
	demo.prints(&demo.stdout, "formed a cluster")
	demo.signal(syscall.SIGINT)
	demo.exits(exitInterrupted)
	mustLeaveNothing(t, m, demo)
}

func TestDemoKeepPrintsLinesThatWork(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	text := m.ok("demo", "central", "--keep")
	shell := func(script string) {
		command := exec.Command("sh", "-ec", script)
		command.Env = m.env
		if out, err := command.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", script, err, out)
		}
	}
	shell(regexp.MustCompile(`export .*`).FindString(text) + "; peer status; peer lock -w 30 printer true")
	shell(regexp.MustCompile(`kill .*`).FindString(text))
	if left, err := os.ReadDir(m.dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
