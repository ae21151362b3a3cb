package peer

import (
	"context"
	"errors"
	"sync"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/local"
)

// orphanage has the reserved holds whose session has ended, until a restarted
// peer takes them back or their time is up.
type orphanage struct {
	resuming sync.Mutex // held for one attempt; taken before any hold's mutex

	mu      sync.Mutex // taken after a hold's mutex
	holds   []*Hold
	running bool
}

// orphan is called with the hold's mutex held.
func (h *Hold) orphan() {
	h.claim = nil
	h.orphanings++
	o := &h.client.orphans
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holds = append(o.holds, h)
	if !o.running {
		o.running = true
		go h.client.keepResuming()
	}
}

// resumeFailed is called with the hold's mutex held.
func (h *Hold) resumeFailed(err error) {
	if errors.Is(err, ErrNoPeer) || errors.Is(err, ErrLimit) {
		h.orphan()
		return
	}
	h.giveUp(err)
}

// giveUp ends a hold that the peer no longer knows. It may be someone else's already.
func (h *Hold) giveUp(cause error) {
	h.fix(min(h.deadline, clock.Now()))
	h.reserved = false
	h.end(asLost(cause))
}

func (c *Client) keepResuming() {
	o := &c.orphans
	for more := true; more; {
		if c.sleep(context.Background(), redialPause) != nil {
			c.abandonOrphans()
		} else {
			c.resumeOrphans()
		}
		o.mu.Lock()
		more = len(o.holds) > 0
		o.running = more
		o.mu.Unlock()
	}
}

func (o *orphanage) take() []*Hold {
	o.mu.Lock()
	defer o.mu.Unlock()
	holds := o.holds
	o.holds = nil
	return holds
}

// resumeOrphans makes one attempt for each.
func (c *Client) resumeOrphans() {
	c.orphans.resuming.Lock()
	defer c.orphans.resuming.Unlock()
	holds := c.orphans.take()
	if len(holds) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), redialPause)
	defer cancel()
	session, err := c.backend.Session(ctx)
	for _, h := range holds {
		h.resume(session, err)
	}
}

func (h *Hold) resume(session local.Session, err error) {
	h.mu.Lock()
	now := clock.Now()
	h.lapse(now)
	// Release has cut the deadline short, but the reservation lasts a ttl more at most.
	expired := now >= h.deadline && (!h.released || now >= h.deadline.Add(h.ttl))
	id, how, orphanings := h.id(), local.Resume, h.orphanings
	if h.shared {
		how = local.ResumeShared
	}
	h.mu.Unlock()
	if expired {
		return
	}

	var claim local.Claim
	if err == nil {
		claim, err = session.Join(id, how, (*listener)(h))
	}
	h.mu.Lock()
	if err != nil {
		h.orphan()
	} else if h.orphanings == orphanings {
		h.claim = claim
	}
	released := h.released
	h.mu.Unlock()
	if err == nil && released {
		claim.Release(now)
	}
}

// id comes from the session that granted the hold, which the hold keeps.
func (h *Hold) id() ids.Hold { return ids.Hold{Node: h.session.Terms().Node, Fence: h.fence} }

// abandonOrphans ends them. The cluster frees their names when their ttl is up.
func (c *Client) abandonOrphans() {
	c.orphans.resuming.Lock()
	defer c.orphans.resuming.Unlock()
	for _, h := range c.orphans.take() {
		h.mu.Lock()
		h.reserved = false
		h.end(asLost(local.ErrClosed))
		h.mu.Unlock()
	}
}
