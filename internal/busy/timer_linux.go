package busy

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Timer is a timer that a loop serves. The runtime's own round up to whole
// milliseconds, and its monitor thread spins while one is overdue.
type Timer struct{ fd uintptr }

// NewTimer makes a timer that is not set.
func NewTimer() (*Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return &Timer{uintptr(fd)}, nil
}

// Reset has it ring once, after d.
func (t *Timer) Reset(d time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(max(d.Nanoseconds(), 1))} // zero would stop it
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, t.fd, 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}

// Serve has l call ring each time, and returns net.ErrClosed once l is closed.
func (t *Timer) Serve(l *Loop, ring func()) error {
	return l.serve(int32(t.fd), Urgent, func(fd uintptr) Outcome {
		var rings uint64
		if _, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&rings)), unsafe.Sizeof(rings)); errno == 0 {
			ring()
		}
		return Empty // a ring is no sign that messages are coming
	})
}

// Close must follow the last Reset, and the end of Serve.
func (t *Timer) Close() error { return unix.Close(int(t.fd)) }
