package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/clock"
)

// holds keeps the locks that callers have taken over HTTP.
//
// A caller cannot be told to stop, so each answer is a promise: the hold's
// deadline at that moment, before which the cluster gives the name to nobody
// else. Only the caller releases a hold before its promise has run out. A hold
// that is broken or lost is merely not renewed.
type holds struct {
	client  *peer.Client
	waiters quota
	places  quota

	mu   sync.Mutex
	byID map[string]*promise
}

type promise struct {
	hold   *peer.Hold
	until  time.Time
	expiry *time.Timer
}

// terms is the answer to a take or a renewal.
type terms struct {
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	Names []string   `json:"names"`
	Fence peer.Fence `json:"fence,string"`
	Slot  *int       `json:"slot,omitempty"`
	// Waited is the time from the request's arrival to this answer, and Valid
	// the time left then. Their sum is safe to count from when the request was sent.
	Waited peer.Seconds `json:"waited_seconds"`
	Valid  peer.Seconds `json:"valid_seconds"`
}

func newHolds(client *peer.Client) *holds {
	return &holds{
		client: client, byID: map[string]*promise{},
		waiters: newQuota("waiters over HTTP", maxWaiters), places: newQuota("holds over HTTP", maxHolds),
	}
}

func (h *holds) take(w http.ResponseWriter, r *http.Request) error {
	arrived := time.Now()
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	wish, err := parseWish(body)
	if err != nil {
		return err
	}
	if err := h.places.enter(); err != nil {
		return err
	}
	hold, err := h.await(r, wish)
	if err != nil {
		h.places.leave()
		return err
	}
	id := rand.Text()
	h.mu.Lock()
	p := &promise{hold: hold, expiry: time.AfterFunc(peer.MaxTTL, func() { h.expire(id) })}
	h.byID[id] = p
	told := p.extend(id, arrived)
	h.mu.Unlock()
	return answer(w, http.StatusOK, told)
}

// await returns a hold that is worth telling the caller about.
func (h *holds) await(r *http.Request, wish *wish) (*peer.Hold, error) {
	if err := h.waiters.enter(); err != nil {
		return nil, err
	}
	defer h.waiters.leave()
	caller, _, _ := net.SplitHostPort(r.RemoteAddr)
	hold, err := wish.lock(r.Context(), h.client, "http:"+caller)
	if err != nil {
		return nil, err
	}
	awaitTTL(r.Context(), hold, wish.ttl())
	if err := cmp.Or(r.Context().Err(), context.Cause(hold.Context())); err != nil {
		_ = hold.Release() // nobody was told of it
		return nil, err
	}
	return hold, nil
}

// awaitTTL gives the voters a moment to record the ttl. Until they have, the
// deadline is the bare lease's, which is safe but short.
func awaitTTL(ctx context.Context, hold *peer.Hold, ttl time.Duration) {
	const pause, patience = 250 * time.Microsecond, time.Second
	for start := time.Now(); time.Until(hold.Deadline()) < ttl/2; {
		waited := time.Since(start)
		if waited > patience || ctx.Err() != nil || hold.Context().Err() != nil {
			return
		}
		time.Sleep(max(pause, waited/8))
	}
}

// extend promises the hold up to its present deadline. The table's mutex is held.
func (p *promise) extend(id string, arrived time.Time) terms {
	now := time.Now()
	if deadline := p.hold.Deadline(); deadline.After(p.until) {
		p.until = deadline
	}
	left := p.until.Sub(now)
	p.expiry.Reset(left)
	told := terms{
		ID: id, Name: p.hold.Name(), Names: p.hold.Names(), Fence: p.hold.Fence(),
		Waited: forCaller(now.Sub(arrived)), Valid: forCaller(left),
	}
	if slot, slotted := p.hold.Slot(); slotted {
		told.Slot = &slot
	}
	return told
}

// forCaller allows for a caller whose clock is slow.
func forCaller(d time.Duration) peer.Seconds {
	return peer.Seconds(clock.LessDrift(max(d, 0)).Milliseconds()) / 1000
}

func (h *holds) renew(w http.ResponseWriter, r *http.Request) error {
	told, err := h.extend(r.PathValue("id"), time.Now())
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, told)
}

func (h *holds) extend(id string, arrived time.Time) (terms, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.byID[id]
	if p == nil {
		return terms{}, errNoHold()
	}
	if ctx := p.hold.Context(); ctx.Err() != nil {
		return terms{}, context.Cause(ctx)
	}
	return p.extend(id, arrived), nil
}

func (h *holds) release(w http.ResponseWriter, r *http.Request) error {
	p := h.remove(r.PathValue("id"), func(*promise) bool { return true })
	if p == nil {
		return errNoHold()
	}
	if err := p.hold.Release(); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (h *holds) expire(id string) {
	// A renewal may have come between the timer and the mutex.
	if p := h.remove(id, func(p *promise) bool { return !time.Now().Before(p.until) }); p != nil {
		_ = p.hold.Release() // there is nobody to tell that it was lost
	}
}

func (h *holds) remove(id string, due func(*promise) bool) *promise {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.byID[id]
	if p == nil || !due(p) {
		return nil
	}
	delete(h.byID, id)
	p.expiry.Stop()
	h.places.leave()
	return p
}

func errNoHold() error {
	return refusef(http.StatusGone, "lost", "this peer has no such hold: it ran out, was released, or is from another peer or an earlier start; stop the work and take the lock again")
}
