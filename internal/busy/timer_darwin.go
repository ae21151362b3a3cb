package busy

import (
	"net"
	"time"
)

// Timer is the runtime's timer.
type Timer struct{ timer *time.Timer }

// NewTimer makes a timer that is not set.
func NewTimer() (*Timer, error) {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return &Timer{t}, nil
}

// Reset has it ring once, after d.
func (t *Timer) Reset(d time.Duration) { t.timer.Reset(d) }

// Serve calls ring each time, and returns net.ErrClosed once l is closed.
func (t *Timer) Serve(l *Loop, ring func()) error {
	for {
		select {
		case <-l.closed:
			return net.ErrClosed
		case <-t.timer.C:
			ring()
		}
	}
}

// Close stops the timer.
func (t *Timer) Close() error {
	t.timer.Stop()
	return nil
}
