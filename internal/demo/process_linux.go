package demo

import "syscall"

// detached puts a peer beyond the terminal's signals. One that is not to be
// kept dies with the demo, even if that is killed.
func detached(keep bool) *syscall.SysProcAttr {
	if keep {
		return &syscall.SysProcAttr{Setsid: true}
	}
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
