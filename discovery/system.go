package discovery

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openSocket makes a non-blocking socket that package net cannot, and prepares it with setup.
func openSocket(family, kind, protocol int, setup func(fd int) error) (*os.File, error) {
	syscall.ForkLock.RLock() // no child may inherit it
	fd, err := unix.Socket(family, kind, protocol)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.SetNonblock(fd, true), setup(fd)); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
