package local

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

const (
	// A peer that says nothing for silentTicks ticks is taken to be stopped.
	// Counting ticks, not time, keeps a client that was itself frozen from blaming it.
	tick        = 500 * time.Millisecond
	silentTicks = 6

	// maxUnsent bounds the requests that wait for a peer that does not read.
	maxUnsent = 32 << 20

	// A measure of the two clocks' difference is repeated, up to skewRetries
	// times, until its round trip is within tightSkew.
	tightSkew   = time.Millisecond
	skewRetries = 8
)

// conn is the client's end of a claims connection: a Session.
type conn struct {
	path string
	sock busy.Socket
	loop *busy.Loop
	out  *outbox
	done chan struct{} // closed when the reader has returned

	terms    atomic.Pointer[Terms]
	until    atomic.Int64 // clock.Instant
	heard    atomic.Int64 // clock.Instant
	ended    atomic.Bool
	crowded  atomic.Bool // the last read woke several waiters
	yielding atomic.Bool

	mu        sync.Mutex
	err       error
	claims    map[claimID]*remoteClaim
	lastID    claimID
	unsynced  bool // something was sent that the peer may not have acted on yet
	syncs     []syncPoint
	impatient int // tries that have no answer yet
	watchdog  *time.Timer
	watching  bool
	lastHeard int64 // heard, at the last tick
	silence   int
	streak    Streak
	backstop  *time.Timer // sends a release that was held back
	armed     bool

	// skew turns the peer's instants into ours; it is 0 but for the trip of a
	// frame unless the two are in different time namespaces. It is a lower
	// bound, so a deadline is never late.
	skew    time.Duration
	retries int
}

// syncPoint is closed once the peer has answered the ping sent then.
type syncPoint struct {
	sent    clock.Instant
	reached chan struct{}
}

type remoteClaim struct {
	conn      *conn
	id        claimID
	listener  Listener
	impatient bool
	waiting   bool
	booking   bool
	shared    bool
}

func newConn(path string, dialled *net.UnixConn) (*conn, error) {
	sock, err := busy.Detach(dialled)
	if err != nil {
		return nil, err
	}
	c := &conn{path: path, sock: sock, done: make(chan struct{}), claims: map[claimID]*remoteClaim{}}
	if c.out, err = newOutbox(sock); err == nil {
		c.loop, err = busy.NewLoop(false)
	}
	if err != nil {
		return nil, errors.Join(err, sock.Close())
	}
	c.out.add(&frame{kind: kindHello, version: version, sent: clock.Now()})
	c.out.flush()
	go c.read()
	return c, nil
}

func (c *conn) Terms() Terms         { return *c.terms.Load() }
func (c *conn) Until() clock.Instant { return clock.Instant(c.until.Load()) }

// Silent relies on a peer telling every session that has a claim of each
// renewal, or else that it is stalled.
func (c *conn) Silent(since clock.Instant) error {
	limit := tick
	if terms := c.terms.Load(); terms != nil {
		limit = max(limit, terms.Lease/2)
	}
	if clock.Now().Sub(max(since, clock.Instant(c.heard.Load()))) < limit {
		return nil
	}
	return errSilent(c.path)
}

func (c *conn) Claim(now clock.Instant, r *Request, l Listener) (Claim, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	return c.start(now, &frame{kind: kindClaim, request: r},
		&remoteClaim{listener: l, impatient: r.Try, waiting: true, booking: r.Book})
}

func (c *conn) Join(id ids.Hold, how Joining, l Listener) (Claim, error) {
	return c.start(clock.Now(), &frame{kind: kindJoin, hold: id, how: how},
		&remoteClaim{listener: l, impatient: how == Attach, shared: true})
}

func (c *conn) start(now clock.Instant, f *frame, claim *remoteClaim) (Claim, error) {
	if c.out.backlog() > maxUnsent {
		return nil, errSilent(c.path)
	}
	c.mu.Lock()
	if c.err != nil {
		defer c.mu.Unlock()
		return nil, c.err
	}
	c.streak.Claimed(now)
	c.lastID++
	claim.conn, claim.id, f.claim = c, c.lastID, c.lastID
	c.claims[claim.id] = claim
	if claim.impatient {
		c.impatient++
		c.watch()
	}
	c.out.add(f)
	c.mu.Unlock()
	if c.crowded.Load() {
		c.send()
		return claim, nil
	}
	c.loop.Ask(c.out.flush, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !claim.waiting || c.claims[claim.id] == nil
	})
	return claim, nil
}

// send lets goroutines that were woken together share one write.
func (c *conn) send() {
	if c.crowded.Load() {
		if c.yielding.Swap(true) {
			return
		}
		runtime.Gosched()
		c.yielding.Store(false)
	}
	c.out.flush()
}

func (r *remoteClaim) Release(now clock.Instant) { r.finish(now, kindRelease) }
func (r *remoteClaim) Drop() bool                { return r.finish(clock.Now(), kindDrop) }

func (c *conn) Share(claim Claim, _ ids.Stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A claim that was resumed on a later connection is marked already.
	if r, ok := claim.(*remoteClaim); ok && r.conn == c {
		r.shared = true
	}
}

func (r *remoteClaim) finish(now clock.Instant, how kind) bool {
	c := r.conn
	c.mu.Lock()
	live := c.claims[r.id] != nil
	if live {
		c.abandon(r, how)
	}
	// If this process exits now, the end of the connection does not do the
	// same as the frame for a hold with other owners, or for a booking.
	urgent := r.shared || r.booking
	heldBack := live && !urgent && !r.waiting && c.holdBack(now)
	c.mu.Unlock()
	switch {
	case live && urgent:
		return c.out.drain(briefly)
	case live && !heldBack:
		c.send()
		c.mu.Lock()
		c.streak.Released(clock.Now())
		c.mu.Unlock()
	}
	return live
}

// holdBack reports whether a release can wait for the next claim's write.
func (c *conn) holdBack(now clock.Instant) bool {
	if !c.streak.Running() {
		return false
	}
	c.streak.Released(now)
	switch {
	case c.armed:
	case c.backstop == nil:
		c.backstop = time.AfterFunc(LongestHoldBack, c.sendHeldBack)
	default:
		c.backstop.Reset(LongestHoldBack)
	}
	c.armed = true
	return true
}

func (c *conn) sendHeldBack() {
	c.mu.Lock()
	c.armed = false
	c.mu.Unlock()
	c.out.flush()
}

func (c *conn) abandon(r *remoteClaim, how kind) {
	c.answered(r)
	delete(c.claims, r.id)
	c.unsynced = true
	c.out.add(&frame{kind: how, claim: r.id})
}

func (c *conn) answered(r *remoteClaim) {
	if r.impatient {
		r.impatient = false
		c.impatient--
	}
}

// sync waits until the peer has acted on every release so far, so that a query
// on another connection sees them.
func (c *conn) sync(ctx context.Context) error {
	c.mu.Lock()
	if c.err != nil || (!c.unsynced && len(c.syncs) == 0) {
		c.mu.Unlock()
		return nil
	}
	if c.unsynced {
		c.unsynced = false
		c.syncs = append(c.syncs, syncPoint{sent: c.ping(), reached: make(chan struct{})})
	}
	reached := c.syncs[len(c.syncs)-1].reached
	c.mu.Unlock()
	c.out.flush()
	for range silentTicks {
		select {
		case <-reached:
			return nil
		case <-c.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tick):
		}
	}
	return errSilent(c.path)
}

func (c *conn) ping() clock.Instant {
	now := clock.Now()
	c.out.add(&frame{kind: kindPing, sent: now})
	return now
}

func (c *conn) watch() {
	switch {
	case c.watching:
	case c.watchdog == nil:
		c.watchdog = time.AfterFunc(tick, c.checkSilence)
	default:
		c.watchdog.Reset(tick)
	}
	c.watching = true
}

// checkSilence refuses the tries that wait for a peer that has stopped answering.
func (c *conn) checkSilence() {
	defer c.out.flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	if heard := c.heard.Load(); heard != c.lastHeard {
		c.lastHeard, c.silence = heard, 0
	}
	if c.silence++; c.silence >= silentTicks {
		for _, r := range c.claims {
			if r.impatient {
				how := kindDrop
				if r.waiting {
					how = kindRelease
				}
				c.abandon(r, how)
				r.listener.Refused(errSilent(c.path))
			}
		}
	}
	if c.watching = c.impatient > 0 && c.err == nil; c.watching {
		c.ping()
		c.watchdog.Reset(tick)
	} else {
		c.silence = 0
	}
}

// close tells the listeners before the peer can see the connection end.
func (c *conn) close(cause error) {
	c.mu.Lock()
	if c.err == nil {
		c.err = cause
		c.ended.Store(true)
		if c.watchdog != nil {
			c.watchdog.Stop()
		}
		for _, r := range c.claims {
			r.listener.Detached(cause)
			if r.waiting {
				c.abandon(r, kindRelease)
			}
		}
		clear(c.claims)
	}
	c.mu.Unlock()
	c.out.drain(briefly)
	c.loop.Close()
	_ = c.sock.Close() // nothing is left to lose
}
