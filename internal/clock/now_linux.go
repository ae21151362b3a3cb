package clock

import "golang.org/x/sys/unix"

const systemClock = unix.CLOCK_BOOTTIME
