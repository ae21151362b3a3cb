package peer

import (
	"context"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
)

// Booking is a hold with no process behind it. It belongs to this machine and
// user, and outlasts the client, a reboot and a power cut of the whole cluster.
type Booking struct {
	Name  string `json:"name"`
	Fence Fence  `json:"fence,string"`
	// Slot counts from 0, and means something only with [Slots].
	Slot int `json:"slot"`
}

var errBookingUnknown error = &api.Error{
	Code: ErrNoPeer,
	Text: "the connection to the peer ended during the request: see in `peer locks` whether the booking was made",
}

// Acquire waits like Lock, and books name: for the time given by [For], or else
// until it is released.
func (c *Client) Acquire(ctx context.Context, name string, options ...Option) (Booking, error) {
	return c.book(ctx, newRequest(api.One, name, nil, options))
}

// AcquireAny books the first of names to be free.
func (c *Client) AcquireAny(ctx context.Context, names []string, options ...Option) (Booking, error) {
	return c.book(ctx, newRequest(api.Any, "", slices.Clone(names), options))
}

func (c *Client) book(ctx context.Context, r *request) (Booking, error) {
	r.Book = true
	h, err := c.lock(ctx, r)
	if err != nil {
		return Booking{}, err
	}
	if !h.claim.Drop() {
		return Booking{}, errBookingUnknown
	}
	return Booking{Name: h.Name(), Fence: h.Fence(), Slot: int(h.slot)}, nil
}

// ReleaseBooking ends this machine and user's booking of name. If fence is not
// zero, it ends only the booking with that token.
func (c *Client) ReleaseBooking(ctx context.Context, name string, fence Fence) error {
	return c.changeName(ctx, api.Op{Verb: api.ReleaseBooking, Name: name, Fence: fence})
}

// ExtendBooking makes this machine and user's booking of name last at least d
// from now or, if d is zero, until it is released. It never shortens one.
func (c *Client) ExtendBooking(ctx context.Context, name string, d time.Duration) error {
	if err := api.CheckBookingLength(d); err != nil {
		return err
	}
	return c.changeName(ctx, api.Op{Verb: api.ExtendBooking, Name: name, For: d})
}

// Break takes name from whoever holds it, on any machine, once they have stopped
// or their deadline has passed. If fence is not zero, it breaks only the hold
// with that token. It is for the holder's user, root and the peer's own user.
func (c *Client) Break(ctx context.Context, name string, fence Fence) error {
	return c.changeName(ctx, api.Op{Verb: api.Break, Name: name, Fence: fence})
}

func (c *Client) changeName(ctx context.Context, op api.Op) error {
	if err := api.CheckName(op.Name); err != nil {
		return err
	}
	return c.change(ctx, op)
}
