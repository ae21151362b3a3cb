package lab

import (
	"sync/atomic"
	"time"
)

// Disk delays fsync and fdatasync for the commands that use it. Its zero value adds no delay.
type Disk struct {
	delay  atomic.Int64
	slowed atomic.Int64
}

// SetDelay sets how long each sync takes from now on.
func (d *Disk) SetDelay(delay time.Duration) { d.delay.Store(int64(delay)) }

// Slowed counts the syncs that have been delayed.
func (d *Disk) Slowed() int { return int(d.slowed.Load()) }
