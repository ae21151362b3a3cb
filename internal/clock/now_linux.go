package clock

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// readSystemClock does not tell the scheduler, which would wake its monitor thread.
func readSystemClock(ts *unix.Timespec) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(ts)), 0); errno != 0 {
		return errno
	}
	return nil
}
