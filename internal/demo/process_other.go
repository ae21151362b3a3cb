//go:build !linux

package demo

import "syscall"

// detached puts a peer beyond the terminal's signals.
func detached(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
