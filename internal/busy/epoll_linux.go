package busy

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// epoll is a set of descriptors. Its calls cannot block, so they do not tell the scheduler.
type epoll int32

func newEpoll() (epoll, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return epoll(fd), os.NewSyscallError("epoll_create1", err)
}

func (e epoll) close() error { return unix.Close(int(e)) }

func (e epoll) control(op uintptr, fd int32, events uint32) unix.Errno {
	event := unix.EpollEvent{Events: events, Fd: fd}
	_, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(e), op, uintptr(fd), uintptr(unsafe.Pointer(&event)), 0, 0)
	return errno
}

func (e epoll) ready(events []unix.EpollEvent) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(e), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 { // with no timeout, it is never interrupted
		return nil
	}
	return events[:n]
}

// gate stands between a set and the runtime's poller, which cannot be told to
// ignore a descriptor. While it is disarmed, the set wakes no thread. Collecting
// its event disarms it.
type gate struct {
	epoll
	set  epoll
	file *os.File
	raw  syscall.RawConn
}

const armed = unix.EPOLLIN | unix.EPOLLONESHOT

func newGate(set epoll) (*gate, error) {
	e, err := newEpoll()
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(int(e), true) // which has NewFile use the runtime's poller
	if errno := e.control(unix.EPOLL_CTL_ADD, int32(set), armed); errno != 0 {
		err = os.NewSyscallError("epoll_ctl", errno)
	}
	g := &gate{epoll: e, set: set, file: os.NewFile(uintptr(e), "epoll")}
	if err == nil {
		g.raw, err = g.file.SyscallConn()
	}
	if err == nil {
		err = g.file.SetReadDeadline(time.Time{}) // fails if the poller did not take it
	}
	if err != nil {
		return nil, errors.Join(err, g.file.Close())
	}
	return g, nil
}

// To modify a member allocates nothing, and so cannot fail.
func (g *gate) arm()    { _ = g.control(unix.EPOLL_CTL_MOD, int32(g.set), armed) }
func (g *gate) disarm() { _ = g.control(unix.EPOLL_CTL_MOD, int32(g.set), 0) }

// Detach takes a socket away from the runtime's poller, whose thread would
// otherwise wake for each message. It closes conn. Calls on the result's
// descriptor must pass MSG_DONTWAIT.
func Detach(conn Socket) (Socket, error) {
	defer func() { _ = conn.Close() }() // the copy keeps the socket open
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	failure := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) })
	if err := errors.Join(failure, os.NewSyscallError("fcntl", err)); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(copied, false); err != nil {
		return nil, errors.Join(err, unix.Close(copied))
	}
	return detached{os.NewFile(uintptr(copied), "socket")}, nil
}

type detached struct{ *os.File }

// Close also ends a Write that is blocked.
func (d detached) Close() error {
	if raw, err := d.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
	return d.File.Close()
}
