package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// Client is the Backend of a peer in another process.
type Client struct {
	path   string
	life   context.Context //nolint:containedctx // ends the calls in progress at Close
	cancel context.CancelFunc

	dialing sync.Mutex
	current atomic.Pointer[conn]
}

// Dial connects to the peer at path, or with an empty path to the one that it
// finds in the usual places. It does not wait for the peer to speak, so a
// refusal by the peer is the error of the first call.
func Dial(ctx context.Context, path string) (*Client, error) {
	path, sock, err := find(ctx, path)
	if err != nil {
		return nil, err
	}
	first, err := newConn(path, sock)
	if err != nil {
		return nil, err
	}
	c := &Client{path: path}
	c.life, c.cancel = context.WithCancel(context.Background())
	c.current.Store(first)
	return c, nil
}

// Session implements Backend.
func (c *Client) Session(ctx context.Context) (Session, error) {
	if current := c.current.Load(); !current.ended.Load() {
		return current, nil
	}
	c.dialing.Lock()
	defer c.dialing.Unlock()
	if c.life.Err() != nil {
		return nil, ErrClosed
	}
	if current := c.current.Load(); !current.ended.Load() {
		return current, nil
	}
	sock, err := connect(ctx, c.path)
	if err != nil {
		return nil, err
	}
	next, err := newConn(c.path, sock)
	if err != nil {
		return nil, err
	}
	c.current.Store(next)
	return next, nil
}

// Close implements Backend.
func (c *Client) Close() error {
	c.cancel()
	c.dialing.Lock()
	defer c.dialing.Unlock()
	current := c.current.Load()
	current.close(ErrClosed)
	<-current.done
	return nil
}

// Ask implements Backend.
func (c *Client) Ask(ctx context.Context, q Query) (Answer, error) {
	for answer, err := range c.exchange[Answer](ctx, kindQuery, q) {
		return answer, err
	}
	panic("local: an exchange ended with neither a result nor an error")
}

// Watch implements Backend.
func (c *Client) Watch(ctx context.Context, f api.Filter) iter.Seq2[api.Event, error] {
	return c.exchange[api.Event](ctx, kindWatch, f)
}

// exchange sends one request on a new connection, and yields its results and then an error.
func (c *Client) exchange[Result any, Body Query | api.Filter](ctx context.Context, k kind, body Body) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		var zero Result
		text, err := json.Marshal(body)
		if err == nil {
			err = c.converse(ctx, &frame{kind: k, body: text}, func(text []byte) (bool, error) {
				var result Result
				if json.Unmarshal(text, &result) != nil {
					return false, errHungUp(c.path, codec.ErrMalformed)
				}
				return yield(result, nil), nil
			})
		}
		switch {
		case err == nil:
		case c.life.Err() != nil:
			yield(zero, ErrClosed)
		case ctx.Err() != nil:
			yield(zero, ctx.Err())
		default:
			yield(zero, err)
		}
	}
}

// converse returns nil only if result has asked for no more.
func (c *Client) converse(ctx context.Context, request *frame, result func([]byte) (more bool, err error)) error {
	if len(request.body) > maxRequest/2 {
		return api.Errorf(api.ErrInvalid, "the request is %d bytes long: shorten its name or pattern", len(request.body))
	}
	if err := errors.Join(c.life.Err(), c.current.Load().sync(ctx)); err != nil {
		return err
	}
	sock, err := connect(ctx, c.path)
	if err != nil {
		return err
	}
	hangUp := func() { _ = sock.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	defer context.AfterFunc(c.life, hangUp)()

	hello := frame{kind: kindHello, version: version, sent: clock.Now()}
	// If the peer has refused us and hung up, the reads below learn why.
	_ = sock.SetWriteDeadline(time.Now().Add(silentTicks * tick))
	_, _ = sock.Write(request.append(hello.append(nil)))

	in := frameReader{from: sock, limit: maxReply}
	var f frame
	for started := false; ; {
		// A watch that has started may rightly be quiet for ever.
		if err := c.await(sock, &in, &f, started); err != nil {
			return err
		}
		switch f.kind {
		case kindPong, kindWorking:
		case kindFailure:
			return f.err
		case kindResult:
			started = true
			if more, err := result(f.body); !more {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		default:
			return errHungUp(c.path, codec.ErrMalformed)
		}
	}
}

func (c *Client) await(sock *net.UnixConn, in *frameReader, f *frame, patient bool) error {
	for range silentTicks {
		var deadline time.Time
		if !patient {
			deadline = time.Now().Add(tick)
		}
		_ = sock.SetReadDeadline(deadline) // a closed socket fails the read too
		if err := in.next(f); err == nil {
			return nil
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			return errHungUp(c.path, err)
		}
	}
	return errSilent(c.path)
}

// ErrSilent marks the ErrNoPeer of a peer that is there but does not answer.
var ErrSilent error = &api.Error{Code: api.ErrNoPeer, Text: "does not answer"}

func errSilent(path string) error {
	return fmt.Errorf("the peer at %q %w: see whether its process is stopped or stuck", path, ErrSilent)
}

func errHungUp(path string, cause error) error {
	if errors.Is(cause, codec.ErrMalformed) {
		return api.Errorf(api.ErrRefused, "what listens at %q does not speak this peer's protocol: check the socket's path", path)
	}
	return api.Errorf(api.ErrNoPeer, "the peer at %q has stopped: start it again with `peer up`", path)
}
