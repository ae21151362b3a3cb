package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardianName is the guardian's argv[0]. It does not contain "peer", so that
// a pkill aimed at the supervisor spares it.
const guardianName = "lock-guardian"

// helper is a guardian, as the process that started it sees it.
type helper struct {
	*child
	*link
}

// startGuardian starts this program again, with env before our own environment.
// The guardian inherits what we inherited, each descriptor under its own number.
func startGuardian(c *children, env ...string) (*helper, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	var ours int
	started, err := c.start(true, func() (int, error) {
		ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		if err != nil {
			return 0, err
		}
		defer syscall.Close(ends[1])
		ours = ends[0]
		syscall.CloseOnExec(ours)
		pid, err := syscall.ForkExec(program, []string{guardianName, strconv.Itoa(ends[1])}, &syscall.ProcAttr{
			Env:   append(env, os.Environ()...),
			Files: []uintptr{0, 1, 2},
			// Out of our process group it survives a signal to all of that. A group
			// that lies outside our PID namespace can only be inherited, not rejoined.
			Sys: &syscall.SysProcAttr{Setpgid: syscall.Getpgrp() != 0},
		})
		if err != nil {
			syscall.Close(ours)
		}
		return pid, err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot start the guardian process: %w", err)
	}
	return &helper{started, newLink(ours)}, nil
}

// dismiss kills a guardian and waits until its children, if any, are ours.
func (h *helper) dismiss(c *children) {
	c.signal(h.child, syscall.SIGKILL)
	<-h.done
}

// Find returns the file that a command's first word names, as execvp(3) finds it.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", explainStart(name, err)
	}
	return path, nil
}

// forkCommand starts args with our standard streams.
func forkCommand(args, env []string, sys *syscall.SysProcAttr) (int, error) {
	path, err := Find(args[0])
	if err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: sys}
	pid, err := syscall.ForkExec(path, args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"/bin/sh", path}, args[1:]...), attr)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, &StartError{fmt.Sprintf("cannot run %q: its interpreter is missing: check its #! line, also for a carriage return", args[0])}
	}
	if err != nil {
		return 0, explainStart(args[0], err)
	}
	return pid, nil
}

func explainStart(name string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &StartError{fmt.Sprintf("cannot run %q: %v: check the file and its permissions", name, errno)}
	}
	return &StartError{fmt.Sprintf("cannot run %q: no such command: check PATH, or give a shell's command line to sh -c", name)}
}

// shedDescriptors closes all that this process inherited, so that whoever reads
// the command's output does not wait for us.
func shedDescriptors() {
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		for fd := range 3 {
			_ = unix.Dup2(int(null.Fd()), fd)
		}
		null.Close()
	}
	entries, _ := os.ReadDir(descriptorDir)
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// What Go opens closes on exec, so the rest is inherited.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
