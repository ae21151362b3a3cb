package peer

import (
	"context"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
)

// Lock waits until it holds name. ctx governs only the wait: when it ends, the
// waiter leaves the queue and the error matches ctx.Err(). It also matches
// ErrNoQuorum or ErrNoPeer if that, and not a holder, is what kept it waiting.
func (c *Client) Lock(ctx context.Context, name string, options ...Option) (*Hold, error) {
	return c.lock(ctx, newRequest(api.One, name, nil, options))
}

// TryLock is Lock with [Try]. When several try a free name at once, exactly one gets it.
func (c *Client) TryLock(ctx context.Context, name string, options ...Option) (*Hold, error) {
	r := newRequest(api.One, name, nil, options)
	r.Try = true
	return c.lock(ctx, r)
}

// LockAny waits for the first of names to be free. [Hold.Name] says which.
func (c *Client) LockAny(ctx context.Context, names []string, options ...Option) (*Hold, error) {
	return c.lock(ctx, newRequest(api.Any, "", slices.Clone(names), options))
}

// LockAll waits until it holds all of names. It does not deadlock with other
// calls of LockAll, whatever their order.
func (c *Client) LockAll(ctx context.Context, names []string, options ...Option) (*Hold, error) {
	return c.lock(ctx, newRequest(api.All, "", slices.Clone(names), options))
}

// Campaign stands in the election called name, and waits until it leads. When
// a higher rank takes over, the hold's context ends with ErrDeposed: stop, and
// release the hold, to let it start. Release resigns.
func (c *Client) Campaign(ctx context.Context, name string, options ...Option) (*Hold, error) {
	return c.lock(ctx, newRequest(api.Election, name, nil, options))
}

// Once locks name for at most one caller in the cluster in each period, and
// gives the others ErrAlreadyRan. Periods are every long, at least a second,
// and are counted on the wall clock from the Unix epoch, so days start at
// midnight UTC. A period is spent once it is granted, however the work goes.
func (c *Client) Once(ctx context.Context, name string, every time.Duration, options ...Option) (*Hold, error) {
	period, err := periodAt(time.Now(), every)
	if err != nil {
		return nil, err
	}
	r := newRequest(api.One, name, nil, options)
	r.Period = period
	return c.lock(ctx, r)
}

func periodAt(now time.Time, every time.Duration) (api.Period, error) {
	if every < time.Second || every > MaxBooking {
		return 0, api.Errorf(ErrInvalid, "a period of %v is out of range: give one from a second to ten years", every)
	}
	since := time.Duration(now.UnixNano())
	period := api.Period(since.Truncate(every) / time.Second)
	if period <= 0 {
		return 0, api.Errorf(ErrInvalid, "this machine's clock says %s, so the period is unknown: set the clock", now.UTC().Format(time.DateOnly))
	}
	return period, nil
}
