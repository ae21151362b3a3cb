package local

import (
	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// read hands what the peer says to the listeners, until the connection ends.
func (c *conn) read() {
	defer close(c.done)
	in := frameReader{limit: maxRequest}
	var f frame
	var failure error
	err := c.loop.Serve(c.out.raw, busy.Ordinary, func(fd uintptr) busy.Outcome {
		some, err := in.fillNow(fd)
		if err != nil {
			failure = errHungUp(c.path, err)
			return busy.Stop
		} else if !some {
			return busy.Empty
		}
		var outcome busy.Outcome
		if outcome, failure = c.receiveAll(&in, &f); failure != nil {
			return busy.Stop
		}
		return outcome
	})
	if err != nil {
		failure = errHungUp(c.path, err)
	}
	c.close(failure)
}

// receiveAll handles the frames that have come whole.
func (c *conn) receiveAll(in *frameReader, f *frame) (outcome busy.Outcome, err error) {
	now := clock.Now()
	c.heard.Store(int64(now))
	c.mu.Lock()
	var grants int
	var pong bool
	for outcome = busy.Served; err == nil && in.buffered(); {
		if err = in.next(f); err != nil {
			err = errHungUp(c.path, err)
			break
		}
		if f.kind == kindGranted {
			grants++
			c.crowded.Store(grants > 1)
			outcome = busy.Woke
		}
		pong = pong || f.kind == kindPong
		err = c.receive(now, f)
	}
	c.mu.Unlock()
	if pong { // which may have called for another ping
		c.out.flush()
	}
	return outcome, err
}

func (c *conn) receive(now clock.Instant, f *frame) error {
	switch {
	case f.kind == kindFailure:
		return f.err
	case f.kind == kindPong:
		c.pong(now, f)
		return nil
	case c.terms.Load() == nil:
		return errHungUp(c.path, codec.ErrMalformed)
	case f.kind == kindRenewed:
		c.until.Store(int64(f.at.Add(c.skew)))
		return nil
	}
	r := c.claims[f.claim]
	if r == nil {
		return nil // it crossed our release
	}
	switch f.kind {
	case kindStalled:
		r.listener.Stalled(f.reason)
	case kindGranted:
		c.answered(r)
		r.waiting = false
		f.grant.Deadline = f.grant.Deadline.Add(c.skew)
		r.listener.Granted(f.grant)
	case kindRefused:
		c.answered(r)
		delete(c.claims, r.id)
		r.listener.Refused(f.err)
	case kindExtended:
		r.listener.Extended(f.at.Add(c.skew))
	case kindRevoked:
		r.listener.Revoked(f.err, f.at.Add(c.skew))
	default:
		return errHungUp(c.path, codec.ErrMalformed)
	}
	return nil
}

func (c *conn) pong(now clock.Instant, f *frame) {
	if bound := f.sent.Sub(f.at); c.terms.Load() == nil {
		c.skew, c.retries = bound, skewRetries
		c.terms.Store(new(f.terms))
	} else {
		c.skew = max(c.skew, bound)
	}
	if now.Sub(f.sent) <= tightSkew {
		c.retries = 0
	} else if c.retries > 0 {
		c.retries--
		c.ping()
	}
	for len(c.syncs) > 0 && c.syncs[0].sent <= f.sent {
		close(c.syncs[0].reached)
		c.syncs = c.syncs[1:]
	}
}
