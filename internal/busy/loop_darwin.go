package busy

import "syscall"

// Loop leaves all waiting to the runtime, and never polls.
type Loop struct{}

// NewLoop makes a loop.
func NewLoop(bool) (*Loop, error) { return &Loop{}, nil }

// Close does nothing: each Serve returns when its socket is closed.
func (*Loop) Close() {}

// Serve has handle called whenever the socket can be read. It returns nil after a Stop.
func (*Loop) Serve(socket syscall.RawConn, handle Handler) error {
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
