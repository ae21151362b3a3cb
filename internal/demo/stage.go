package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/peer/peer"
)

// The one lock and the one election that the demo uses.
const (
	lockName     = "printer"
	electionName = "scheduler"
)

// stage has the machines take locks and stand for election, under a referee.
// Its methods are for one goroutine; what they start runs in the background.
type stage struct {
	ctx     context.Context // ends at the first failure
	fail    context.CancelCauseFunc
	cluster *cluster
	out     io.Writer
	actors  sync.WaitGroup

	lock, election referee
	granted        [machines]chan *peer.Hold
	held           [machines]*peer.Hold
	elected        chan term
}

// term is the start of one machine's leadership.
type term struct {
	machine int
	fence   peer.Fence
}

func newStage(ctx context.Context, c *cluster, out io.Writer) *stage {
	s := &stage{cluster: c, out: out, elected: make(chan term)}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	for m := range machines {
		s.granted[m] = make(chan *peer.Hold, 1)
	}
	return s
}

// close ends all background work, and returns the root cause of err.
func (s *stage) close(err error) error {
	if s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	s.fail(context.Canceled)
	s.actors.Wait()
	return err
}

func (s *stage) say(format string, args ...any) {
	if _, err := fmt.Fprintf(s.out, format+"\n", args...); err != nil {
		s.fail(err)
	}
}

func (s *stage) client(m int) *peer.Client { return s.cluster.machines[m].client }

// background runs work, whose failure ends the demo.
func (s *stage) background(work func() error) {
	s.actors.Go(func() {
		if err := work(); err != nil {
			s.fail(err)
		}
	})
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// take waits for the lock on behalf of m. It is safe for concurrent use.
func (s *stage) take(m int) (*peer.Hold, error) {
	hold, err := s.client(m).Lock(s.ctx, lockName)
	if err != nil {
		return nil, err
	}
	return hold, s.lock.enter(hold.Context(), names[m], hold.Fence())
}

// give undoes take.
func (s *stage) give(hold *peer.Hold) error {
	s.lock.leave(hold.Fence())
	return hold.Release()
}

// ask makes m wait for the lock, and returns at once.
func (s *stage) ask(m int) error {
	s.background(func() error {
		hold, err := s.take(m)
		if err == nil {
			s.granted[m] <- hold
		}
		return err
	})
	return nil
}

// enter waits until m, which has asked, holds the lock.
func (s *stage) enter(m int) (err error) {
	s.held[m], err = receive(s.ctx, s.granted[m])
	return err
}

func (s *stage) release(m int) error { return s.give(s.held[m]) }

// stand keeps m a candidate until its peer dies or the demo ends.
func (s *stage) stand(m int) {
	client := s.client(m)
	s.background(func() error {
		for s.ctx.Err() == nil {
			hold, err := client.Campaign(s.ctx, electionName)
			if errors.Is(err, peer.ErrNoPeer) || errors.Is(err, peer.ErrClosed) {
				break
			}
			if err == nil {
				err = s.lead(m, hold)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *stage) lead(m int, hold *peer.Hold) error {
	defer func() { _ = hold.Release() }() // its peer may have been killed
	defer s.election.leave(hold.Fence())
	if err := s.election.enter(hold.Context(), names[m], hold.Fence()); err != nil {
		return err
	}
	for announce := s.elected; ; announce = nil {
		select {
		case announce <- term{m, hold.Fence()}:
		case <-hold.Context().Done():
			return nil
		case <-s.ctx.Done():
			return nil
		}
	}
}

// leads waits until m leads, and returns its token.
func (s *stage) leads(m int) (peer.Fence, error) {
	for {
		next, err := receive(s.ctx, s.elected)
		if err != nil || next.machine == m {
			return next.fence, err
		}
	}
}
