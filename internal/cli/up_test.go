package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/peer/peer"
)

func (m *machine) writeFile(name, text string, mode os.FileMode) string {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		m.t.Fatal(err)
	}
	if err := os.Chmod(path, mode); err != nil {
		m.t.Fatal(err)
	}
	return path
}

func TestKeygenMakesItsFilePrivate(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.writeFile("key", "", 0o644)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p := m.command("keygen")
	p.cmd.Stdout = file
	p.start().exits(0)
	text, mode, err := readSmallFile(path)
	if err != nil || mode.Perm() != 0o600 {
		t.Fatalf("mode %v, %v", mode, err)
	}
	if key, err := peer.ParseKey(text); err != nil || key.Text() == m.ok("keygen") {
		t.Errorf("not a new key: %v", err)
	}
}

func TestBadKeys(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	key := peer.NewKey().Text()
	m.fails(exitUsage, "peer keygen", "up")
	m.fails(exitUsage, "does not exist", "up", "--key-file", "missing")
	m.fails(exitUsage, "is a directory", "up", "--key-file", ".")
	m.fails(exitUsage, "/dev/zero", "up", "--key-file", "/dev/zero")
	m.fails(exitUsage, "short", "up", "--key-file", m.writeFile("short", key[:20], 0o600))
	m.with("PEER_KEY=x").fails(exitUsage, "PEER_KEY", "up")
	for _, args := range [][]string{{"up", "--key=" + key}, {"up", "--key-file", key}, {"up", "--", key}} {
		if p := m.run(args...); p.wait() != exitUsage || strings.Contains(p.stderr.String(), key) {
			t.Errorf("a key on the command line must be refused, and not echoed: %v", p)
		}
	}
}

func TestUpWarnsOfAnOpenKeyFileAndStopsCleanly(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	key := peer.NewKey().Text()
	for _, run := range []struct {
		mode   os.FileMode
		signal os.Signal
	}{{0o644, syscall.SIGINT}, {0o600, syscall.SIGTERM}} {
		ready := m.start("status", "--wait", testLimit.String())
		up := m.start("up", "--key-file", m.writeFile("key", "\ufeff"+key+"\r\n\r\n", run.mode), "--expect", "1", "--port", freePort(t))
		ready.exits(0)
		up.signal(run.signal)
		up.exits(0)
		if warned := strings.Contains(up.stderr.String(), "chmod 600"); warned != (run.mode == 0o644) || up.stdout.String() != "" {
			t.Errorf("mode %v: %v", run.mode, up)
		}
	}
}

func TestUpRefusesWhatIsInUse(t *testing.T) {
	t.Parallel()
	m := startCluster(t, 1)[0]
	port := freePort(t)
	m.fails(exitUsage, "port", "up", "--data-dir", "other", "--socket", "other.sock")
	m.fails(exitUsage, "sock", "up", "--data-dir", "other", "--port", port)
	m.fails(exitUsage, "data", "up", "--socket", "other.sock", "--port", port)
	m.fails(exitUsage, "no-such-group", "up", "--data-dir", "other", "--socket", "other.sock", "--port", port, "--socket-group", "no-such-group")
	m.ok("status")
}

func TestWithoutAQuorum(t *testing.T) {
	t.Parallel()
	m := newMachine(t).with("PEER_KEY=" + peer.NewKey().Text())
	up := m.start("up", "--expect", "3", "--port", freePort(t))
	eventually(t, "the peer answers", func() bool { return m.run("status").stdout.String() != "" })

	p := m.start("status", "--json", "--wait", "50ms")
	p.exits(exitUnavailable)
	if status := decode[peer.Status](t, p.stdout.String()); status.Ready || status.Reason == "" || status.Members == nil || status.Absent == nil {
		t.Errorf("want a reason and empty lists: %v", p)
	}
	m.fails(exitUnavailable, "", "acquire", "-n", "-E", "9", "x")
	m.fails(exitUnavailable, "", "acquire", "-w", "0.3", "x")
	waiter := m.start("acquire", "x")
	waiter.prints(&waiter.stderr, "no quorum")
	up.prints(&up.stderr, "1 of 3 expected")
}
