package peer

import (
	"context"
	"sync"

	"github.com/peer/peer/internal/daemon"
	"github.com/peer/peer/internal/local"
)

// Client takes holds through one peer. It is safe for concurrent use.
type Client struct {
	backend local.Backend
	// own is the peer that Open started; nil after Dial.
	own *daemon.Daemon

	closing sync.Once
	closed  chan struct{}
	orphans orphanage
}

// Dial connects to the peer that listens on socket. With "" it looks where the
// commands do: at PEER_SOCKET, or else for this user's peer and then the system's.
//
// Dial does not wait for the peer to speak, so if the peer turns this client
// away, the first call says why. The client reconnects after the peer restarts.
func Dial(ctx context.Context, socket string) (*Client, error) {
	backend, err := local.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	return &Client{backend: backend, closed: make(chan struct{})}, nil
}

// DefaultSocket is where Dial looks first, and so where a peer run by this user should listen.
func DefaultSocket() string { return local.DefaultPath() }

// Close ends the contexts of the client's holds and then gives the holds up, so
// stop their work first. Bookings stay, as do holds that have another owner.
// After Open, Close also stops the peer, which hands over to the others.
func (c *Client) Close() error {
	c.closing.Do(func() {
		close(c.closed)
		c.abandonOrphans()
	})
	return c.backend.Close()
}

// Shutdown is Close for a client whose holds' work cannot be stopped first. After
// Open it gives up no hold: others get a name only when its hold is released
// meanwhile, or past its deadline. After Dial it is the same as Close.
func (c *Client) Shutdown() error {
	if c.own != nil {
		_ = c.own.Stop() // Close returns the same
	}
	return c.Close()
}

// Done is closed once the client is closed or, after Open, its peer has stopped.
func (c *Client) Done() <-chan struct{} {
	if c.own != nil {
		return c.own.Done()
	}
	return c.closed
}

// Err is nil until Done is closed. Then it is ErrClosed, ErrLeft, or the
// failure that stopped the peer, such as a full disk.
func (c *Client) Err() error {
	select {
	case <-c.Done():
	default:
		return nil
	}
	if c.own != nil {
		return c.own.Err()
	}
	return local.ErrClosed
}
