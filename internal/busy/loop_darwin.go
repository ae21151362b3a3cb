package busy

import (
	"sync"
	"syscall"
)

// Loop leaves all waiting to the runtime, and never polls.
type Loop struct {
	closed  chan struct{}
	closing sync.Once
}

// NewLoop makes a loop.
func NewLoop(bool) (*Loop, error) { return &Loop{closed: make(chan struct{})}, nil }

// Close ends the timers. Each socket's Serve returns when that is closed.
func (l *Loop) Close() { l.closing.Do(func() { close(l.closed) }) }

// Serve has handle called whenever the socket can be read. It returns nil after a Stop.
func (*Loop) Serve(socket syscall.RawConn, _ Urgency, handle Handler) error {
	for outcome := Served; outcome != Stop; {
		if err := socket.Read(func(fd uintptr) bool {
			outcome = handle(fd)
			return outcome != Empty
		}); err != nil {
			return err
		}
	}
	return nil
}

// Ask calls send.
func (*Loop) Ask(send func(), _ func() bool) { send() }

// Detach returns conn.
func Detach(conn Socket) (Socket, error) { return conn, nil }
