package peer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
)

const (
	// restartPatience is how long a waiter gives its peer to come back.
	restartPatience = 5 * time.Second
	redialPause     = 20 * time.Millisecond
	// stalePause is how often a grant that came too late is checked for a newer deadline.
	stalePause = 5 * time.Millisecond
	// stalePatience is how long a try waits for one, counted in checks so that its own freeze does not count.
	stalePatience = 3 * time.Second
)

// errStale says that a grant was revoked before its caller had it.
var errStale = errors.New("stale grant")

// lock asks until it has a hold that is safe to start on, or a reason to give up.
func (c *Client) lock(ctx context.Context, r *request) (*Hold, error) {
	defer r.recycle()
	if r.invalid != nil {
		return nil, r.invalid
	}
	var obstacle error
	var lastFailure clock.Instant
	for failures := 0; ; {
		if err := ctx.Err(); err != nil {
			return nil, explainWait(err, obstacle)
		}
		h, err := c.ask(ctx, r)
		switch {
		case err == nil:
			return h, nil
		case errors.Is(err, errStale):
			continue
		case c.own != nil || ctx.Err() != nil || !errors.Is(err, ErrNoPeer) || errors.Is(err, local.ErrSilent):
			return nil, err
		}
		if _, unknown := errors.AsType[detachedError](err); unknown && r.Book {
			return nil, errBookingUnknown
		}
		// A long gap since the last failure means that the peer had come back.
		now := clock.Now()
		if now.Sub(lastFailure) > restartPatience/5 {
			failures = 0
		}
		failures++
		lastFailure, obstacle = now, err
		// A try's first failure may only be the end of an old connection.
		if failures > int(restartPatience/redialPause) || (failures > 1 && (r.Try || r.attach != nil)) {
			return nil, err
		}
		if err := c.sleep(ctx, redialPause); err != nil {
			return nil, explainWait(err, obstacle)
		}
	}
}

// ask makes one claim and waits for its outcome. It leaves nothing behind if it fails.
func (c *Client) ask(ctx context.Context, r *request) (*Hold, error) {
	session, err := c.backend.Session(ctx)
	if err != nil {
		return nil, err
	}
	h := &Hold{client: c, session: session, waiter: r, ttl: r.TTL, grace: r.Grace, slotted: r.Slots > 0}
	if r.Kind == api.All {
		h.set = r.Set
	}
	var claim local.Claim
	asked := clock.Now()
	if t := r.attach; t == nil {
		claim, err = session.Claim(asked, &r.Request, (*listener)(h))
	} else {
		t.describe(h)
		claim, err = session.Join(ids.Hold{Node: t.node, Fence: t.fence}, local.Attach, (*listener)(h))
	}
	if err != nil {
		return nil, err
	}
	if err := h.await(ctx, r, claim, asked); err != nil {
		if r.attach == nil {
			claim.Release(clock.Now())
		} else {
			claim.Drop()
		}
		return nil, err
	}
	return h, nil
}

func (h *Hold) await(ctx context.Context, r *request, claim local.Claim, asked clock.Instant) error {
	var told string
	// A grant made within the call, by a peer in this process, is as fresh as it gets.
	for fresh := h.client.own != nil; ; fresh = false {
		h.mu.Lock()
		h.claim = claim
		now := asked
		if h.granted && !fresh {
			now = clock.Now()
		}
		done, err := h.outcome(ctx, r, now)
		stall, stale := r.stall, h.granted
		if done {
			h.waiter, r.stall = nil, ""
			h.released = err != nil
		}
		h.mu.Unlock()

		if done && err != nil && errors.Is(err, ctx.Err()) {
			if stall != "" {
				return explainWait(err, api.Errorf(ErrNoQuorum, "%s", stall))
			}
			if stale {
				return explainWait(err, api.Errorf(ErrNoQuorum, "the peer's lease is not being renewed: see `peer status`"))
			}
			return explainWait(err, h.session.Silent(asked))
		}
		if done && err == nil {
			stall = ""
		}
		if stall != told && r.onStall != nil {
			told = stall
			r.onStall(stall)
		}
		if done {
			return err
		}
		r.sleep(ctx, stale)
	}
}

// outcome says whether the wait is over, and how.
func (h *Hold) outcome(ctx context.Context, r *request, now clock.Instant) (done bool, err error) {
	switch {
	case h.granted && r.Book:
		return true, nil
	case h.cause != nil && h.granted && r.attach == nil && r.Period == 0 && !errors.Is(h.cause, ErrNoPeer):
		// Asking again would hide that a period was spent, or that there is no peer to ask.
		return true, errStale
	case h.cause != nil:
		return true, h.cause
	case h.granted && now < h.stopBy():
		return true, nil
	case h.granted && (r.Try || r.attach != nil):
		if r.staleChecks++; r.staleChecks > int(stalePatience/stalePause) {
			return true, fmt.Errorf("the peer granted %q, but now %w: see whether its process is stopped or stuck", h.name, local.ErrSilent)
		}
	}
	err = ctx.Err()
	return err != nil, err
}

func (r *request) sleep(ctx context.Context, briefly bool) {
	var soon <-chan time.Time
	if briefly {
		soon = time.After(stalePause)
	}
	select {
	case <-r.wake:
	case <-soon:
	case <-ctx.Done():
	}
}

// sleep fails if ctx ends or the client is closed first.
func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	case <-c.closed:
		return local.ErrClosed
	}
}

// explainWait adds what stood in the way, if that is known, to the error that ended a wait.
func explainWait(err, obstacle error) error {
	if obstacle == nil || errors.Is(err, ErrClosed) {
		return err
	}
	return alsoError{obstacle, err}
}
