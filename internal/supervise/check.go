package supervise

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Check runs a health check, a line for /bin/sh, and returns nil if it exits 0
// within timeout. It has no input, its output is dropped, and its errors are ours.
func (s *Supervisor) Check(ctx context.Context, line string, timeout time.Duration) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	sys := boundToParent()
	sys.Setsid = true
	check, err := s.children.start(true, func() (int, error) {
		return syscall.ForkExec("/bin/sh", []string{"sh", "-c", line},
			&syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{null.Fd(), null.Fd(), 2}, Sys: sys})
	})
	if err != nil {
		return fmt.Errorf("the check cannot start /bin/sh: %w", err)
	}
	select {
	case <-check.done:
		if status := shellStatus(check.status); status != 0 {
			return fmt.Errorf("the check failed with status %d", status)
		}
		return nil
	case <-time.After(timeout):
		err = fmt.Errorf("the check took longer than %v", timeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = syscall.Kill(-check.pid, syscall.SIGKILL)
	return err
}
