// Package busy reads sockets with as few wake-ups as it can: to wake a sleeping
// thread, and its core, costs more than all the rest of a lock.
//
// Between messages that come fast, a thread polls instead of sleeping. Only a run
// of such messages starts that, each poll gives way to any other thread, and
// polls that find nothing soon stop being tried.
package busy

import (
	"io"
	"syscall"
)

// Outcome is what came of one attempt to read a socket.
type Outcome uint8

// The outcomes.
const (
	Empty  Outcome = iota
	Served         // more may follow soon
	Woke           // a goroutine was woken, and should have this thread
	Stop           // the socket is not to be served again
)

// Urgency says whether a socket may wait behind many others.
type Urgency uint8

// The urgencies.
const (
	Ordinary Urgency = iota
	Urgent
)

// Handler deals with what a socket has, and never waits for more.
type Handler func(fd uintptr) Outcome

// Socket is what Detach returns. Its Write may block a thread.
type Socket interface {
	syscall.Conn
	io.WriteCloser
}
