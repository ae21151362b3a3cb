package engine

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/roster"
)

const (
	// leasePatience is how long an operation waits for a lease, so that one
	// made just after boot, or during a blip, does not fail.
	leasePatience = 5 * time.Second
	maxOperations = 4096
)

// operation is one api.Op in progress.
type operation struct {
	api.Op
	caller *api.Caller
	done   func(error)
	// next is the step to run, under a lease, at wake. It is nil while an answer is awaited.
	next func(*operation)
	wake clock.Instant
	// unleased is when the operation first found the lease missing.
	unleased clock.Instant
	begun    bool
}

// Do makes a change to the cluster. done may run before Do returns.
func (e *Engine) Do(now clock.Instant, request api.Op, caller *api.Caller, done func(error)) {
	e.now = now
	step, err := e.plan(request, caller)
	switch {
	case err != nil:
		done(err)
	case request.Verb == api.Recover:
		done(e.recover(request.Fence))
	case len(e.operations) >= maxOperations:
		done(api.Errorf(api.ErrLimit, "%d changes are in progress on this peer, the limit: try again shortly", maxOperations))
	default:
		e.operations = append(e.operations, &operation{Op: request, caller: caller, done: done, next: step, wake: now})
	}
}

// plan checks an operation and picks its first step.
func (e *Engine) plan(op api.Op, caller *api.Caller) (func(*operation), error) {
	if op.Fence < 0 {
		return nil, api.Errorf(api.ErrInvalid, "%d is not a fencing token: give the one that `peer locks` shows", op.Fence)
	}
	switch op.Verb {
	case api.SetPolicy:
		return e.command(roster.SetPolicy{Pattern: op.Name, Algorithm: op.Algorithm}), checkPolicy(op)
	case api.UnsetPolicy:
		return e.command(roster.UnsetPolicy{Pattern: op.Name}), checkPolicy(op)
	case api.ReleaseBooking:
		return e.releaseBooking, api.CheckName(op.Name)
	case api.ExtendBooking:
		if err := api.CheckBookingLength(op.For); err != nil {
			return nil, err
		}
		return e.extendBooking, api.CheckName(op.Name)
	case api.Break:
		return e.breakHolds, api.CheckName(op.Name)
	case api.Forget:
		return e.forget, checkAdmin(op, caller)
	case api.Leave:
		return e.leave, checkAdmin(op, caller)
	case api.RotateKey:
		return e.rotateKey, checkAdmin(op, caller)
	case api.Recover:
		return nil, checkAdmin(op, caller)
	}
	return nil, api.Errorf(api.ErrInvalid, "this peer cannot %q: restart it with the same version as the command", op.Verb)
}

func (e *Engine) command(c roster.Command) func(*operation) {
	return func(op *operation) { e.submit(c, func(_ clock.Instant, err error) { e.finish(op, err) }) }
}

func (e *Engine) finish(op *operation, err error) {
	if done := op.done; done != nil {
		op.done = nil
		e.operations = slices.DeleteFunc(e.operations, func(other *operation) bool { return other == op })
		done(err)
	}
}

func (e *Engine) advanceOperations() {
	leased := e.table.Leased(e.now)
	for _, op := range slices.Clone(e.operations) {
		switch {
		case !leased:
			e.awaitLease(op)
		case op.next != nil && (e.now >= op.wake || op.unleased != 0):
			step := op.next
			op.next, op.wake, op.unleased, op.begun = nil, clock.Never, 0, true
			step(op)
		case op.next == nil:
			op.wake, op.unleased = clock.Never, 0
		}
	}
}

func (e *Engine) awaitLease(op *operation) {
	if op.unleased == 0 {
		op.unleased = e.now
	}
	op.wake = op.unleased.Add(leasePatience)
	switch {
	case e.now < op.wake && !e.leaving:
	case op.begun:
		e.finish(op, api.Errorf(api.ErrNoQuorum, "the change may or may not take effect: %v", e.table.NoQuorum()))
	default:
		e.finish(op, e.table.NoQuorum())
	}
}
