package clock

import "golang.org/x/sys/unix"

// On macOS this is mach_continuous_time.
const systemClock = unix.CLOCK_MONOTONIC_RAW
