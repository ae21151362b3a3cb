package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/peer/peer"
)

// Leftovers says what becomes of the processes that a command leaves behind when it exits by itself.
type Leftovers uint8

// The ways to treat leftovers.
const (
	HoldForLeftovers Leftovers = iota // Run returns, and the hold lasts until they end
	LeaveLeftovers                    // the hold is released, and they run on without it
	StopLeftovers                     // they are stopped, and then the hold is released
)

// Command is what a Supervisor runs.
type Command struct {
	Args []string
	// Socket is where the holds come from; empty means the usual place.
	Socket string
	// Grace is the most time between SIGTERM and SIGKILL. Take holds with Notice(Grace).
	Grace     time.Duration
	Leftovers Leftovers
}

// ErrStale means that a hold ended before the command started. Taking another is safe.
var ErrStale = errors.New("the hold ended before the command could start")

// StartError says why a command cannot be started.
type StartError struct{ text string }

func (e *StartError) Error() string { return e.text }

// LostError says why a running command had to be stopped.
type LostError struct{ text string }

func (e *LostError) Error() string { return e.text }
func (e *LostError) Unwrap() error { return peer.ErrLost }

// SignalError ends a Wait that a signal has cut short.
type SignalError struct{ signal syscall.Signal }

func (e *SignalError) Error() string { return e.signal.String() }

// Status is the exit status that stands for the signal.
func (e *SignalError) Status() int { return signalStatus(e.signal) }

// Supervisor runs one command, any number of times. It takes over the signals
// and the children of its process, so there is at most one. Only Check may be
// called concurrently.
type Supervisor struct {
	command  Command
	children *children
	tree     *tree
	signals  <-chan os.Signal
	witness  *witness
	// next is the guardian for the next Run, or nil.
	next *helper
	// finishing is the guardian of the last Run while it exits, or nil.
	finishing  *helper
	last       arrival
	terminated bool
}

// New prepares to run command. Call it before taking the hold: the guardian starts meanwhile.
func New(command Command) (*Supervisor, error) {
	if os.Getpid() == 1 && command.Leftovers == HoldForLeftovers {
		command.Leftovers = StopLeftovers // nothing outlives PID 1
	}
	s := &Supervisor{command: command, children: newChildren()}
	s.tree = newTree(s.children)
	if err := adoptOrphans(); err != nil {
		return nil, &StartError{err.Error()}
	}
	s.tree.disown() // a shell that became us by exec may have left us children
	if err := s.prepare(); err != nil {
		return nil, err
	}
	s.signals = catch(syscall.SIGUSR1, syscall.SIGUSR2)
	s.witness = startWitness(s.children, s.next.fd)
	s.children.watch()
	return s, nil
}

// prepare makes sure that a guardian is waiting.
func (s *Supervisor) prepare() error {
	if s.next != nil {
		select {
		case <-s.next.done:
			s.next.file.Close()
		default:
			return nil
		}
	}
	env := []string{"GOMAXPROCS=1"} // fewer threads start sooner
	if s.command.Socket != "" {
		env = append(env, "PEER_SOCKET="+s.command.Socket)
	}
	var err error
	if s.next, err = startGuardian(s.children, env...); err != nil {
		return &StartError{err.Error()}
	}
	return nil
}

// Wait calls wait, which is to take a hold or prepare for that, with a context
// that ends if a signal asks us to end. The error is then a *SignalError.
func (s *Supervisor) Wait(ctx context.Context, wait func(context.Context) error) error {
	if err := s.prepare(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	interrupted := make(chan error, 1)
	go func() {
		defer close(interrupted)
		for {
			select {
			case <-ctx.Done():
				return
			case caught := <-s.signals:
				if a := s.examine(caught); asksToEnd(a.signal) {
					interrupted <- &SignalError{a.signal}
					cancel()
					return
				}
			}
		}
	}()
	err := wait(ctx)
	cancel()
	if signalled := <-interrupted; signalled != nil {
		return signalled
	}
	return err
}

// Run runs the command under hold, and takes the hold over: it is released when
// the command's tree is dead. env changes our environment; a name with no "="
// is removed. If ctx ends, the command is stopped as by SIGTERM.
//
// The status is the command's own, or 128 plus its signal. The error is
// ErrStale, a *StartError or a *LostError.
func (s *Supervisor) Run(ctx context.Context, hold *peer.Hold, env []string) (status int, err error) {
	if err := s.prepare(); err != nil {
		_ = hold.Release()
		return 0, err
	}
	g := s.next
	s.next = nil
	defer g.file.Close()
	g.send(message{
		kind: orderStart, ticket: hold.Ticket(), args: s.command.Args, env: environment(env),
		grace: s.command.Grace, leftovers: s.command.Leftovers, group: syscall.Getpgrp(),
	})
	outcome := s.follow(ctx, g, hold)
	if !outcome.lingering {
		s.finishing = g
		_ = hold.Release() // the guardian may have, or may have failed to attach
	}
	switch outcome.kind {
	case reportExited:
		return outcome.status, nil
	case reportFailed:
		return 0, &StartError{outcome.text}
	case reportStale:
		return 0, fmt.Errorf("%w: %s", ErrStale, outcome.text)
	default:
		return 0, &LostError{outcome.text}
	}
}

// follow passes signals to the guardian until it reports the outcome, or fails to.
func (s *Supervisor) follow(ctx context.Context, g *helper, hold *peer.Hold) message {
	following, stop := context.WithCancel(context.Background())
	defer stop()
	due, cancelled := countdown(following, hold, true), ctx.Done()
	fallback := message{kind: reportStale, text: "its guardian process was killed"}
	for {
		select {
		case report, ok := <-g.in:
			switch {
			case !ok:
				return s.takeOver(g, hold, fallback)
			case report.kind == reportActive:
				fallback.kind = reportLost
				s.tree.group, s.tree.mark = report.group, report.text
			case report.kind == reportSignal:
				s.forward(g, report.signal)
			case report.lingering && due == nil:
				report.lingering = false
				s.takeOver(g, hold, fallback)
				return report
			default:
				return report
			}
		case caught := <-s.signals:
			s.forward(g, caught)
		case <-cancelled:
			cancelled = nil
			g.send(message{kind: orderSignal, signal: syscall.SIGTERM})
		case <-due:
			// What the guardian has said by now is still read, and then the link closes.
			due = nil
			s.children.signal(g.child, syscall.SIGKILL)
		}
	}
}

// takeOver kills the tree of a guardian that is dead.
func (s *Supervisor) takeOver(g *helper, hold *peer.Hold, outcome message) message {
	g.dismiss(s.children)
	s.tree.kill()
	if cause := context.Cause(hold.Context()); cause != nil {
		outcome.text = cause.Error()
	}
	return outcome
}

// Close ends our helpers, before the process exits with status. If that status
// comes from a Ctrl-C, Close does not return: the process dies of SIGINT.
func (s *Supervisor) Close(status int) {
	keyboard := status == signalStatus(syscall.SIGINT) && s.AskedToEnd(status) && s.last.signal == syscall.SIGINT && s.last.shared
	s.witness.dismiss()
	for _, g := range []*helper{s.next, s.finishing} {
		if g != nil {
			g.dismiss(s.children)
		}
	}
	s.witness.wait()
	if keyboard {
		dieOfInterrupt()
	}
}

func environment(changes []string) []string {
	nameOf := func(entry string) string {
		name, _, _ := strings.Cut(entry, "=")
		return name
	}
	env := os.Environ()
	for _, change := range append(changes, markVariable) {
		env = slices.DeleteFunc(env, func(entry string) bool { return nameOf(entry) == nameOf(change) })
		if change != nameOf(change) {
			env = append(env, change)
		}
	}
	return env
}
