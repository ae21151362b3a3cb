package supervise

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// settle lets a sender that signals us and then our group, as timeout(1) does, finish.
	settle = time.Millisecond
	// echo is how long after a signal to the group another of its kind is taken for the same.
	echo = 100 * time.Millisecond
)

// catch delivers on a channel the signals that ask a process to end, and the
// extra ones. Those that were ignored when we started, as under nohup, stay so,
// and the command inherits that.
func catch(extra ...os.Signal) <-chan os.Signal {
	caught := make(chan os.Signal, 8)
	for _, sig := range append([]os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}, extra...) {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

func asksToEnd(sig syscall.Signal) bool { return sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2 }

// arrival is a signal that the supervisor got.
type arrival struct {
	signal syscall.Signal
	at     time.Time
	// shared is set if it went to the whole process group.
	shared bool
}

// examine finds out where a signal went, and remembers the last that asks us to end.
func (s *Supervisor) examine(caught os.Signal) arrival {
	a := arrival{signal: caught.(syscall.Signal), at: time.Now()}
	if a.shared = s.witness.saw(a.signal); !a.shared {
		time.Sleep(settle)
		repeats := s.last.shared && s.last.signal == a.signal && a.at.Sub(s.last.at) < echo
		a.shared = s.witness.saw(a.signal) || repeats
	}
	if asksToEnd(a.signal) {
		s.last = a
	}
	s.terminated = s.terminated || a.signal == syscall.SIGTERM
	return a
}

// forward has the guardian pass a signal on to whoever has not had it.
func (s *Supervisor) forward(g *helper, caught os.Signal) {
	a := s.examine(caught)
	order := message{kind: orderSignal, signal: a.signal}
	if a.shared {
		order.group = syscall.Getpgrp()
	}
	g.send(order)
}

// Terminated reports whether this process has had SIGTERM.
func (s *Supervisor) Terminated() bool { return s.terminated }

// AskedToEnd reports whether a signal to this process is why the command ended with status.
func (s *Supervisor) AskedToEnd(status int) bool {
	// The command may have died of a signal to the group before our own copy arrived.
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		if status == signalStatus(sig) && s.witness.saw(sig) {
			s.last = arrival{signal: sig, at: time.Now(), shared: true}
		}
	}
	recent := time.Since(s.last.at) < s.command.Grace
	return s.last.signal != 0 && (recent || status == signalStatus(s.last.signal))
}

// dieOfInterrupt ends this process by SIGINT, which is how a shell that got the
// same Ctrl-C knows to abandon its script. PID 1 cannot die that way.
func dieOfInterrupt() {
	if os.Getpid() != 1 {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(time.Second)
	}
}
