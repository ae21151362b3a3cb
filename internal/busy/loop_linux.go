package busy

import (
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/clock"
)

// longestStint is how long the loop keeps a thread from the runtime, which
// meanwhile may not look at the process's other sockets.
const longestStint = time.Millisecond

// Loop calls the handlers of its sockets, one at a time: on a goroutine of its
// own, or on that of a caller who waits for an answer.
type Loop struct {
	set     epoll
	gate    *gate
	lingers bool
	closed  chan struct{}
	closing sync.Once

	mu      sync.Mutex
	sources map[int32]*source

	turn      sync.Mutex // guards the rest, and is held around handlers
	ended     bool
	own, help pace
	events    [64]unix.EpollEvent
}

type source struct {
	handle  Handler
	stopped chan struct{}
}

// NewLoop starts a loop. One that lingers polls after it has served a socket.
func NewLoop(lingers bool) (*Loop, error) {
	set, err := newEpoll()
	if err != nil {
		return nil, err
	}
	g, err := newGate(set)
	if err != nil {
		return nil, errors.Join(err, set.close())
	}
	l := &Loop{set: set, gate: g, lingers: lingers, closed: make(chan struct{}), sources: map[int32]*source{}}
	go l.run()
	return l, nil
}

// Close makes each Serve return. It must come before the sockets' own Close,
// and not from a handler.
func (l *Loop) Close() {
	l.closing.Do(func() {
		l.turn.Lock()
		defer l.turn.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ended = true
		_, _ = l.gate.file.Close(), l.set.close() // neither holds data
		close(l.closed)
	})
}

// Serve has handle called whenever the socket can be read. It returns nil after
// a Stop, and net.ErrClosed once the loop is closed.
func (l *Loop) Serve(socket syscall.RawConn, handle Handler) error {
	err := net.ErrClosed // the only reason why Control fails
	_ = socket.Control(func(fd uintptr) { err = l.serve(int32(fd), handle) })
	return err
}

func (l *Loop) serve(fd int32, handle Handler) error {
	s := &source{handle, make(chan struct{})}
	if err := l.add(fd, s); err != nil {
		return err
	}
	select {
	case <-s.stopped:
		return nil
	case <-l.closed:
		return net.ErrClosed
	}
}

func (l *Loop) add(fd int32, s *source) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return net.ErrClosed
	}
	if errno := l.set.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); errno != 0 {
		return os.NewSyscallError("epoll_ctl", errno)
	}
	l.sources[fd] = s
	return nil
}

func (l *Loop) run() {
	for l.gate.await() {
		l.turn.Lock()
		if !l.ended {
			l.stint()
			l.gate.arm()
		}
		l.turn.Unlock()
	}
}

func (l *Loop) stint() {
	began := clock.Now()
	outcome := l.step()
	served := func() bool {
		outcome = l.step()
		return outcome != Empty
	}
	for l.lingers && outcome == Served {
		now := clock.Now()
		switch {
		case !l.own.worthwhile(now):
			return
		case now.Sub(began) > longestStint: // end it at a message, so that the thread does not sleep
			l.own.poll(now, func() bool { return len(l.set.ready(l.events[:])) > 0 })
			return
		case !l.own.poll(now, served):
			return
		}
	}
}

// step serves each socket that is ready, once.
func (l *Loop) step() Outcome {
	most := Empty
	for _, event := range l.set.ready(l.events[:]) {
		l.mu.Lock()
		s := l.sources[event.Fd]
		l.mu.Unlock()
		outcome := s.handle(uintptr(event.Fd))
		if outcome == Stop {
			l.mu.Lock()
			delete(l.sources, event.Fd)
			l.mu.Unlock()
			_ = l.set.control(unix.EPOLL_CTL_DEL, event.Fd, 0) // it is in the set, and open
			close(s.stopped)
			outcome = Woke
		}
		most = max(most, outcome)
	}
	return most
}

// Ask calls send. Then, if the answer is likely to come soon, it serves the
// sockets until answered reports true. Either way the caller must go on to wait.
func (l *Loop) Ask(send func(), answered func() bool) {
	if !l.turn.TryLock() {
		send()
		return
	}
	now := clock.Now()
	if l.ended || !l.help.worthwhile(now) {
		l.turn.Unlock()
		send()
		return
	}
	defer l.turn.Unlock()
	l.gate.disarm()
	defer l.gate.arm()
	send()
	l.help.poll(now, func() bool { return l.step() == Woke || answered() })
}

// poll calls ready until it reports true, or time is up.
func (p *pace) poll(began clock.Instant, ready func() bool) bool {
	alone := runtime.GOMAXPROCS(0) == 1
	for !ready() {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		if alone { // with more, this would wake a thread, and they can run the other goroutines
			runtime.Gosched()
		}
		// Time that went to another thread counts: a sleeper would have been woken ahead of it.
		if clock.Now().Sub(began) > longestPoll {
			p.missed()
			return false
		}
	}
	p.hit()
	return true
}
