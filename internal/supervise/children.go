package supervise

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// children starts and reaps all the children of this process, adopted ones too.
// Nothing else in the process may wait for a child.
type children struct {
	// mu keeps the reaper still while the process table is read.
	mu      sync.Mutex
	started map[int]*child
	// reaped gets a value after any child has been reaped.
	reaped chan struct{}
}

// child is a process that we started.
type child struct {
	pid int
	// helper marks a process of ours: no part of a command's tree, and never left stopped.
	helper bool
	done   chan struct{}
	status syscall.WaitStatus // valid once done is closed
}

func newChildren() *children {
	return &children{started: map[int]*child{}, reaped: make(chan struct{}, 1)}
}

// watch starts reaping. Children may be started before it.
func (c *children) watch() {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGCHLD)
	go func() {
		for {
			c.mu.Lock()
			c.reap()
			c.mu.Unlock()
			<-changes
		}
	}()
}

// start records the process that fork makes. No other fork runs meanwhile.
func (c *children) start(helper bool, fork func() (pid int, err error)) (*child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err := fork()
	if err != nil {
		return nil, err
	}
	c.started[pid] = &child{pid: pid, helper: helper, done: make(chan struct{})}
	return c.started[pid], nil
}

// signal is safe against the reuse of a pid: it does nothing once the child has been reaped.
func (c *children) signal(to *child, sig syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started[to.pid] == to {
		_ = syscall.Kill(to.pid, sig) // it may have become another user's
	}
}

// reap collects the children that have ended, and reports whether any remain. It needs mu.
func (c *children) reap() (remain bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case pid <= 0:
			return !errors.Is(err, syscall.ECHILD)
		}
		known := c.started[pid]
		if !status.Exited() && !status.Signaled() {
			if known != nil && known.helper {
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
			continue
		}
		if known != nil {
			delete(c.started, pid)
			known.status = status
			close(known.done)
		}
		select {
		case c.reaped <- struct{}{}:
		default:
		}
	}
}

// shellStatus is the exit status as a shell gives it.
func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signalStatus(status.Signal())
	}
	return status.ExitStatus()
}

func signalStatus(sig syscall.Signal) int { return 128 + int(sig) }
