package supervise_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/cli"
)

const patience = 20 * time.Second

// home has this test program under the names peer and tool, and the files of the shared peer.
var home string

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "peer", "lock-guardian":
		os.Exit(cli.Main(os.Args))
	case "tool":
		must(tool(os.Args[1], os.Args[2:]))
	default:
		os.Exit(runTests(m))
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) int {
	var err error
	home, err = os.MkdirTemp("", "supervise")
	must(err)
	defer os.RemoveAll(home)
	program, err := os.ReadFile("/proc/self/exe")
	must(errors.Join(err, os.Chmod(home, 0o755), os.WriteFile(home+"/peer", program, 0o755), os.Symlink("peer", home+"/tool")))
	for name, value := range map[string]string{
		"PATH": home + ":" + os.Getenv("PATH"), "PEER_SOCKET": home + "/socket", "PEER_KEY": peer.NewKey().Text(),
		"SHELL": "/bin/sh", "GORACE": "atexit_sleep_ms=0 halt_on_error=1",
	} {
		must(os.Setenv(name, value))
	}
	// Started in the background by a script, we would hand on that SIGINT is ignored.
	if signal.Ignored(syscall.SIGINT) || signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	}
	up := exec.Command("sh", "-c", upLine(home+"/data", "--expect 1 --lease 8s --log-level error"))
	up.Stderr = os.Stderr
	runtime.LockOSThread() // the peer dies with this thread, and package lab ends threads that it has used
	up.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(up.Start())
	defer func() { _, _ = up.Process.Kill(), up.Wait() }()
	if out, err := exec.Command("peer", "status", "--wait", "30").CombinedOutput(); err != nil {
		fmt.Printf("no peer: %s", out)
		return 1
	}
	return m.Run()
}

func upLine(dataDir, flags string) string {
	if !strings.Contains(flags, "--port") {
		flags += " --port " + freePort()
	}
	return "exec peer up --interface lo --no-multicast --data-dir " + dataDir + " " + flags
}

func freePort() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// tool does for the tests' scripts what a shell cannot.
func tool(verb string, args []string) error {
	switch verb {
	case "claim": // the file on descriptor 9 stays locked while anyone has that descriptor
		return syscall.Flock(9, syscall.LOCK_EX)
	case "probe": // fails if anyone still has
		fd, err := syscall.Open("alive", syscall.O_RDONLY, 0)
		if err != nil {
			return err
		}
		return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
	case "detach":
		_, _ = syscall.Setsid()
		return syscall.Exec("/bin/sh", []string{"sh", "-c", args[0]}, os.Environ())
	case "signals": // prints each signal; SIGUSR2 ends it
		caught := make(chan os.Signal, 16)
		signal.Notify(caught, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
		time.AfterFunc(2*patience, func() { os.Exit(1) })
		fmt.Println("ready")
		for sig := <-caught; sig != syscall.SIGUSR2; sig = <-caught {
			fmt.Printf("got %d.\n", sig)
		}
		return nil
	}
	return errors.New("no such tool")
}

// scene is one test's directory. Its scripts find a lock name of their own in $N.
type scene struct {
	*testing.T
	dir  string
	env  []string
	user *syscall.Credential
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	dir, err := os.MkdirTemp(home, "") //nolint:usetesting // another user must reach it, and a socket's path must be short
	must(errors.Join(err, os.Chmod(dir, 0o777)))
	s := &scene{T: t, dir: dir, env: []string{"N=" + filepath.Base(dir), "SCENE=" + dir}}
	t.Cleanup(func() {
		for _, pid := range s.processes("") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return s
}

// processes lists those that the scene has started, with the given name if that is not empty.
func (s *scene) processes(name string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		comm, _ := os.ReadFile("/proc/" + entry.Name() + "/comm")
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && slices.Contains(strings.Split(string(environ), "\x00"), "SCENE="+s.dir) && (name == "" || string(comm) == name+"\n") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// childOf finds the child of parent that has the given name.
func (s *scene) childOf(parent int, name string) (found int) {
	s.Helper()
	s.until("there is a "+name, func() bool {
		for _, pid := range s.processes(name) {
			if statusField(pid, "PPid") == strconv.Itoa(parent) {
				found = pid
			}
		}
		return found != 0
	})
	return found
}

func statusField(pid int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (s *scene) write(name, text string) {
	// A file that we have open while another test forks could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o755))
}

func (s *scene) until(what string, met func() bool) {
	s.Helper()
	for limit := time.Now().Add(patience); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *scene) signal(pid int, sig syscall.Signal) {
	s.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		s.Fatal(err)
	}
}

// script is a running shell line, in a session of its own.
type script struct {
	scene *scene
	cmd   *exec.Cmd
	pid   int
	done  chan struct{}
	mu    sync.Mutex
	text  strings.Builder
}

func (s *scene) prepare(line string) *script {
	p := &script{scene: s, cmd: exec.Command("sh", "-c", line), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = s.dir, append(os.Environ(), s.env...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: s.user}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	s.Cleanup(func() {
		if s.Failed() {
			s.Logf("$ %s\n%s", line, p.output())
		}
	})
	return p
}

func (p *script) start() *script {
	p.scene.Helper()
	if err := p.cmd.Start(); err != nil {
		p.scene.Fatal(err)
	}
	p.pid = p.cmd.Process.Pid
	go func() {
		_ = p.cmd.Wait()
		close(p.done)
	}()
	return p
}

func (s *scene) start(line string) *script { return s.prepare(line).start() }

// run wants the line to end with status, and returns its output.
func (s *scene) run(status int, line string) string {
	s.Helper()
	return s.start(line).ends(status)
}

func (s *scene) prints(want, line string) {
	s.Helper()
	if got := s.run(0, line); got != want {
		s.Fatalf("printed %q, want %q", got, want)
	}
}

// queued waits until someone waits for $N.
func (s *scene) queued() {
	s.Helper()
	s.until("someone waits", func() bool { return strings.Contains(s.run(0, "peer locks --json $N"), `"waiters":[{`) })
}

func (p *script) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.Write(b)
}

func (p *script) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.String()
}

func (p *script) says(text string) *script { p.scene.Helper(); return p.saysTimes(1, text) }

func (p *script) saysTimes(n int, text string) *script {
	p.scene.Helper()
	p.scene.until(fmt.Sprintf("it has said %q %d times", text, n), func() bool { return strings.Count(p.output(), text) >= n })
	return p
}

// ends waits for the exit and the end of the output. A negative status stands for death by that signal.
func (p *script) ends(status int) string {
	p.scene.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.scene.Fatal("it did not end")
	}
	got := p.cmd.ProcessState.ExitCode()
	if got < 0 {
		got = -int(p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
	}
	if got != status {
		p.scene.Fatalf("%q ended with %d, want %d", p.cmd.Args[2], got, status)
	}
	return p.output()
}
