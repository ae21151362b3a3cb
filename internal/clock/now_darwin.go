package clock

import "golang.org/x/sys/unix"

// readSystemClock reads what macOS calls mach_continuous_time.
func readSystemClock(ts *unix.Timespec) error { return unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, ts) }
