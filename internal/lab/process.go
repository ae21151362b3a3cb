package lab

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run on a host.
type Command struct {
	Args []string
	// Env adds to a bare environment of PATH and HOME.
	Env []string
	// Disk, if set, can slow the syncs of the process and its children.
	Disk *Disk
}

// Process is a command that has been started.
type Process struct {
	Host    *Host
	Args    []string
	Started time.Time

	cmd            *exec.Cmd
	stdout, stderr string // paths
	done           chan struct{}
}

// Start runs the command in a session of its own, with no input.
func (h *Host) Start(c Command) (*Process, error) {
	// Files, unlike pipes, let Wait return while the command's children live on.
	stdout, err := os.CreateTemp(h.Dir, ".stdout")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.CreateTemp(h.Dir, ".stderr")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.Dir, stdout, stderr
	// By default the race detector sleeps for a second at exit.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.Dir, "GORACE=atexit_sleep_ms=0"}, c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p := &Process{Host: h, Args: c.Args, Started: time.Now(), cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(), done: make(chan struct{})}
	if err := h.launch(cmd, c.Disk); err != nil {
		return nil, fmt.Errorf("%v: %w", p, err)
	}
	go func() {
		_ = cmd.Wait() // Process.Wait reports the outcome
		close(p.done)
	}()
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	h.lab.processes = append(h.lab.processes, p)
	return p, nil
}

func (h *Host) launch(cmd *exec.Cmd, disk *Disk) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.system == nil {
		return fmt.Errorf("%s is powered off", h.Name)
	}
	return h.system.enter(func() error {
		if disk != nil {
			if err := disk.attach(); err != nil {
				return err
			}
		}
		return cmd.Start()
	})
}

func (p *Process) String() string { return p.Host.Name + "$ " + strings.Join(p.Args, " ") }

// PID is the process's id on the real machine.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal signals the process alone. SIGSTOP pauses it and SIGCONT resumes it.
func (p *Process) Signal(s syscall.Signal) error { return p.cmd.Process.Signal(s) }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns the exit status, or minus the number of the fatal signal.
func (p *Process) Wait(limit time.Duration) (int, error) {
	if p.Running() {
		select {
		case <-p.done:
		case <-time.After(limit):
			return 0, fmt.Errorf("%v: still running after %v", p, limit)
		}
	}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return -int(status.Signal()), nil
	}
	return p.cmd.ProcessState.ExitCode(), nil
}

// Output waits for the process to succeed, and returns its standard output.
func (p *Process) Output(limit time.Duration) (string, error) {
	status, err := p.Wait(limit)
	if err == nil && status != 0 {
		err = fmt.Errorf("%v: exit status %d: %s", p, status, p.Stderr())
	}
	return p.Stdout(), err
}

// Stdout is what the process has written there so far.
func (p *Process) Stdout() string { return contents(p.stdout) }

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return contents(p.stderr) }

func contents(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
