package supervise

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// witness guesses whether a signal went to our whole process group.
type witness struct{}

func startWitness(*children, int) *witness { return &witness{} }

// saw takes the terminal's signals to be the terminal's while we are its foreground job.
func (*witness) saw(sig syscall.Signal) bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp() && (sig == syscall.SIGINT || sig == syscall.SIGQUIT)
}

func (*witness) dismiss() {}

func (*witness) wait() {}
