package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// onSpareThread runs f on a thread that is destroyed afterwards, so that f may
// move it into other namespaces.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread is never destroyed. Occupy it, so that f gets another.
			defer runtime.UnlockOSThread()
			result <- onSpareThread(f)
			return
		}
		result <- f()
	}()
	return <-result
}

// newNetwork makes a network namespace, which lasts while the file is open or a process is in it.
func newNetwork() (net *os.File, err error) {
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		net, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	return net, err
}

func inNetwork(net *os.File, f func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(net.Fd()), unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("setns", err)
		}
		return f()
	})
}

// initScript is a host's first process. It reaps orphans until its input
// closes, and when it exits the kernel kills everything else on the host.
const initScript = `mount -t proc proc /proc && mount -t sysfs sysfs /sys &&
echo "$0" > /proc/sys/kernel/hostname && echo up && cat; exit`

// system is one boot of a host.
type system struct {
	init *exec.Cmd
	// lifeline is init's input. Only this process holds it, so it closes if this process dies.
	lifeline io.Closer
}

func boot(net *os.File, hostname string) (*system, error) {
	cmd := exec.Command("sh", "-c", initScript, hostname)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS, // unlike a clone flag, this also keeps mounts from spreading
		Setsid:       true,
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := inNetwork(net, cmd.Start); err != nil {
		return nil, fmt.Errorf("booting %s: %w", hostname, err)
	}
	s := &system{init: cmd, lifeline: lifeline}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		s.halt()
		return nil, fmt.Errorf("booting %s: %s", hostname, &stderr)
	}
	return s, nil
}

// enter runs f on a thread whose children start on the host.
func (s *system) enter(f func() error) error {
	var namespaces []*os.File
	for _, kind := range []string{"net", "uts", "pid", "mnt"} {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", s.init.Process.Pid, kind))
		if err != nil {
			return err
		}
		defer ns.Close()
		namespaces = append(namespaces, ns)
	}
	return onSpareThread(func() error {
		// A thread cannot change its mounts while it shares its root with others.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		for _, ns := range namespaces {
			if err := unix.Setns(int(ns.Fd()), 0); err != nil {
				return os.NewSyscallError("setns", err)
			}
		}
		return f()
	})
}

// halt returns once every process of the host is gone.
func (s *system) halt() {
	_ = s.init.Process.Kill() // fails only if it is dead already
	_ = s.init.Wait()         // reports that kill
	s.lifeline.Close()
}
