package busy

import (
	"errors"
	"net"
	"os"
	"runtime"
	"slices"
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
	urgent  []*source

	turn      sync.Mutex // guards the rest, and is held around handlers
	ended     bool
	own, help pace
	events    [32]unix.EpollEvent
}

type source struct {
	fd      int32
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
func (l *Loop) Serve(socket syscall.RawConn, urgency Urgency, handle Handler) error {
	err := net.ErrClosed // the only reason why Control fails
	_ = socket.Control(func(fd uintptr) { err = l.serve(int32(fd), urgency, handle) })
	return err
}

func (l *Loop) serve(fd int32, urgency Urgency, handle Handler) error {
	s := &source{fd, handle, make(chan struct{})}
	if err := l.add(s, urgency); err != nil {
		return err
	}
	select {
	case <-s.stopped:
		return nil
	case <-l.closed:
		return net.ErrClosed
	}
}

func (l *Loop) add(s *source, urgency Urgency) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return net.ErrClosed
	}
	if errno := l.set.control(unix.EPOLL_CTL_ADD, s.fd, unix.EPOLLIN); errno != 0 {
		return os.NewSyscallError("epoll_ctl", errno)
	}
	l.sources[s.fd] = s
	if urgency == Urgent {
		l.urgent = append(l.urgent, s)
	}
	return nil
}

func (l *Loop) run() {
	// Arming the gate only once the wait has begun makes this goroutine pass
	// through the runtime's poller, so that the process's other sockets get a turn.
	holding := false
	events := make([]unix.EpollEvent, 1)
	fired := func(uintptr) bool {
		// An event left by an asker's arming is collected too: it would hide the next edge.
		if ready := l.gate.ready(events); !holding {
			return len(ready) > 0
		}
		holding = false
		l.gate.arm()
		l.turn.Unlock()
		return false
	}
	for l.gate.raw.Read(fired) == nil {
		l.turn.Lock()
		if holding = true; l.ended {
			break
		}
		l.stint()
	}
	if holding {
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

// step serves a batch of the sockets that are ready, each once.
func (l *Loop) step() Outcome {
	most, events := Empty, l.set.ready(l.events[:])
	for _, event := range events {
		l.mu.Lock()
		s := l.sources[event.Fd]
		l.mu.Unlock()
		most = max(most, l.call(s))
	}
	if len(events) == len(l.events) {
		l.mu.Lock()
		urgent := slices.Clone(l.urgent)
		l.mu.Unlock()
		for _, s := range urgent {
			most = max(most, l.call(s))
		}
	}
	return most
}

func (l *Loop) call(s *source) Outcome {
	if outcome := s.handle(uintptr(s.fd)); outcome != Stop {
		return outcome
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sources, s.fd)
	l.urgent = slices.DeleteFunc(l.urgent, func(other *source) bool { return other == s })
	_ = l.set.control(unix.EPOLL_CTL_DEL, s.fd, 0) // it is in the set, and open
	close(s.stopped)
	return Woke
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
