package busy

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pair(t *testing.T) (near Socket, far *os.File) {
	t.Helper()
	fds := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0))
	near, far = must(Detach(os.NewFile(uintptr(fds[0]), "near"))), os.NewFile(uintptr(fds[1]), "far")
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// serve calls got for each byte that near receives, and returns how Serve ended.
func serve(t *testing.T, l *Loop, near Socket, got func()) <-chan error {
	t.Cleanup(l.Close)
	ended := make(chan error, 1)
	go func() {
		ended <- l.Serve(must(near.SyscallConn()), Ordinary, func(fd uintptr) Outcome {
			switch n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT); {
			case errors.Is(err, unix.EAGAIN):
				return Empty
			case n <= 0:
				return Stop
			}
			got()
			return Served
		})
	}()
	return ended
}

func await[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(time.Minute):
		t.Error("a wake-up was lost")
	}
	return v
}

func TestNoAnswerIsLostBetweenAskersAndTheLoop(t *testing.T) {
	for _, lingers := range []bool{false, true} {
		l := must(NewLoop(lingers))
		var askers sync.WaitGroup
		var handlers atomic.Int32
		for range 3 {
			near, far := pair(t)
			answers := make(chan struct{}, 1)
			serve(t, l, near, func() {
				if handlers.Add(1) > 1 {
					t.Error("two handlers ran at once")
				}
				answers <- struct{}{}
				handlers.Add(-1)
			})
			askers.Go(func() {
				for i := 0; i < 3000 && !t.Failed(); i++ {
					send := func() { must(far.Write([]byte{1})) }
					if i%100 == 0 { // an answer that comes after the polling has ended
						l.Ask(func() { time.AfterFunc(2*longestPoll, send) }, func() bool { return false })
					} else {
						l.Ask(send, func() bool { return len(answers) > 0 })
					}
					await(t, answers)
				}
			})
		}
		askers.Wait()
	}
}

func TestABusySocketDoesNotStarveAnother(t *testing.T) {
	l := must(NewLoop(true))
	loud, loudFar := pair(t)
	quiet, quietFar := pair(t)
	heard := make(chan struct{})
	serve(t, l, loud, func() { _, _ = loudFar.Write([]byte{1}) })
	serve(t, l, quiet, func() { close(heard) })
	must(loudFar.Write([]byte{1}))
	must(quietFar.Write([]byte{1}))
	await(t, heard)
}

func TestServeEndsOnStopOrClose(t *testing.T) {
	l := must(NewLoop(true))
	first, far := pair(t)
	second, _ := pair(t)
	stopped, closed := serve(t, l, first, func() {}), serve(t, l, second, func() {})
	_ = far.Close()
	if err := await(t, stopped); err != nil {
		t.Errorf("after a Stop: %v", err)
	}
	l.Close()
	if err := await(t, closed); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	sent := false
	if l.Ask(func() { sent = true }, func() bool { return false }); !sent {
		t.Error("a closed loop did not send")
	}
}

func TestCloseEndsABlockedWrite(t *testing.T) {
	near, far := pair(t)
	ended := make(chan error)
	go func() {
		_, err := near.Write(make([]byte, 8<<20))
		ended <- err
	}()
	must(far.Read(make([]byte, 1)))
	_ = near.Close()
	if await(t, ended) == nil {
		t.Error("the write succeeded")
	}
}

func TestTimerRingsForItsLatestSetting(t *testing.T) {
	l, timer := must(NewLoop(true)), must(NewTimer())
	rings, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- timer.Serve(l, func() { rings <- struct{}{} })
	}()
	for _, d := range []time.Duration{-1, 0, 5 * time.Millisecond} {
		timer.Reset(time.Hour)
		began := time.Now()
		timer.Reset(d)
		if await(t, rings); time.Since(began) < d {
			t.Errorf("set to %v, it rang early", d)
		}
	}
	l.Close()
	if l.own != (pace{}) {
		t.Error("rings counted as messages, which would start the polling")
	}
	if err := errors.Join(await(t, ended), timer.Close()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
