package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/lab"
)

// testLimit is how long a test waits for anything.
const testLimit = 60 * time.Second

// scratch holds the binary and the peers' files. Its path is short enough for a socket.
var scratch string

var builtBinary = sync.OnceValues(func() (string, error) { return lab.Build(scratch) })

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "cli"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// output collects what a process writes, and may be read meanwhile.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one run of the real command.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// machine is a place to run commands, with its own files and socket, and perhaps a peer.
type machine struct {
	t   *testing.T
	dir string
	env []string
	up  *process
}

// newMachine confines any peer that is started on it to loopback.
func newMachine(t *testing.T) *machine {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "") //nolint:usetesting // t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	return &machine{t: t, dir: dir, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0",
		"PEER_SOCKET=" + filepath.Join(dir, "sock"), "PEER_DATA_DIR=" + filepath.Join(dir, "data"),
		"PEER_INTERFACE=127.0.0.0/8", "PEER_NO_MULTICAST=true",
	}}
}

// startCluster starts n ready machines named m1, m2... with those ranks.
func startCluster(t *testing.T, n int) []*machine {
	t.Helper()
	key := peer.NewKey().Text()
	var machines []*machine
	var addresses []string
	for i := 1; i <= n; i++ {
		m, port := newMachine(t), freePort(t)
		m.env = append(m.env, "PEER_KEY="+key, fmt.Sprint("PEER_NAME=m", i), fmt.Sprint("PEER_RANK=", i),
			fmt.Sprint("PEER_EXPECT=", n), "PEER_PORT="+port, "PEER_JOIN="+strings.Join(addresses, ","))
		m.up = m.start("up")
		machines, addresses = append(machines, m), append(addresses, "127.0.0.1:"+port)
	}
	for _, m := range machines {
		m.ok("status", "--wait", testLimit.String())
		eventually(t, "the view is whole", func() bool {
			return len(decode[peer.Status](t, m.run("status", "--json").stdout.String()).Members) == n
		})
	}
	return machines
}

// freePort finds a port that is free for both UDP and TCP.
func freePort(t *testing.T) (port string) {
	t.Helper()
	eventually(t, "a port is free", func() bool {
		tcp, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer tcp.Close()
		_, port, _ = net.SplitHostPort(tcp.Addr().String())
		udp, err := net.ListenPacket("udp4", tcp.Addr().String())
		return err == nil && udp.Close() == nil
	})
	return port
}

// with returns the same machine with more in its environment.
func (m *machine) with(env ...string) *machine {
	other := *m
	other.env = slices.Concat(m.env, env)
	return &other
}

// command prepares a run, so that its input and output can still be changed.
func (m *machine) command(args ...string) *process {
	m.t.Helper()
	binary, err := builtBinary()
	if err != nil {
		m.t.Fatal(err)
	}
	p := &process{t: m.t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = m.dir, m.env, &p.stdout, &p.stderr
	p.cmd.WaitDelay = time.Second
	return p
}

func (m *machine) start(args ...string) *process {
	m.t.Helper()
	return m.command(args...).start()
}

func (m *machine) run(args ...string) *process {
	m.t.Helper()
	p := m.start(args...)
	p.wait()
	return p
}

// ok runs a command that must succeed, and returns its output less the last newline.
func (m *machine) ok(args ...string) string {
	m.t.Helper()
	p := m.start(args...)
	p.exits(0)
	return strings.TrimSuffix(p.stdout.String(), "\n")
}

// fails runs a command that must exit with status, and say only one line, which has text in it.
func (m *machine) fails(status int, text string, args ...string) {
	m.t.Helper()
	p := m.run(args...)
	if said := p.stderr.String(); p.wait() != status || p.stdout.String() != "" || strings.Count(said, "\n") != 1 || !strings.Contains(said, text) {
		m.t.Errorf("want status %d and one line with %q, got %v", status, text, p)
	}
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	})
	return p
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("%v: %v", err, p)
	}
}

// wait returns the exit status, or -1 after death by a signal.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testLimit):
		p.t.Fatalf("still running: %v", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) exits(status int) {
	p.t.Helper()
	if got := p.wait(); got != status {
		p.t.Fatalf("status %d, want %d: %v", got, status, p)
	}
}

// prints waits until stream, which is one of the process's, has text in it.
func (p *process) prints(stream *output, text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%q is printed", text), func() bool { return strings.Contains(stream.String(), text) }, p, stream)
}

func (p *process) String() string {
	return fmt.Sprintf("%q\nstdout: %s\nstderr: %s", p.cmd.Args[1:], &p.stdout, &p.stderr)
}

func eventually(t *testing.T, what string, holds func() bool, evidence ...fmt.Stringer) {
	t.Helper()
	for deadline := time.Now().Add(testLimit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, evidence)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
