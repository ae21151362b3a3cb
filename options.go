package peer

import (
	"strings"
	"sync"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/local"
)

// Option changes what a call asks for. One that does not fit the call is ErrInvalid.
type Option func(*request)

// request is one call's wishes, and what it needs while it waits.
type request struct {
	local.Request
	onStall func(reason string)
	invalid error
	attach  *ticket

	wake        chan struct{}
	staleChecks int
	stall       string // guarded by the mutex of the hold that waits
}

var requests = sync.Pool{New: func() any { return &request{wake: make(chan struct{}, 1)} }}

func newRequest(kind api.Kind, name string, set []string, options []Option) *request {
	r, _ := requests.Get().(*request)
	r.Kind, r.Name, r.Set = kind, name, set
	for _, option := range options {
		option(r)
	}
	return r
}

func (r *request) recycle() {
	*r = request{wake: r.wake}
	requests.Put(r)
}

func (r *request) positive(what string, d time.Duration) time.Duration {
	if d <= 0 {
		r.invalid = api.Errorf(ErrInvalid, "a %s of %v is out of range: give a positive time", what, d)
	}
	return d
}

// Shared lets the hold overlap with other shared holds. Readers never starve a writer.
func Shared() Option { return func(r *request) { r.Shared = true } }

// Slots lets up to n holds of the name overlap, each with its own [Hold.Slot].
// All users of the name must give the same n.
func Slots(n int) Option {
	return func(r *request) {
		if r.Slots = n; n < 1 {
			r.invalid = api.Errorf(ErrInvalid, "%d slots: give a number from 1 to %d", n, MaxSlots)
		}
	}
}

// Try fails with ErrBusy rather than wait behind a holder, and with
// ErrNoQuorum rather than wait for a lease.
func Try() Option { return func(r *request) { r.Try = true } }

// TTL lets the hold ride out a cut, or a restart of the dialled peer, of almost
// d. If this machine dies, others wait that long. It may not be below the lease.
func TTL(d time.Duration) Option {
	return func(r *request) { r.TTL, r.TTLIsDefault = r.positive("ttl", d), false }
}

// DefaultTTL is like TTL, but yields to a longer lease.
func DefaultTTL(d time.Duration) Option {
	return func(r *request) { r.TTL, r.TTLIsDefault = r.positive("ttl", d), true }
}

// ReserveAtOnce starts to put a [TTL] in force at the grant, at the cost of a
// write to the voters' disks. Otherwise the hold first has to last about 100 ms.
func ReserveAtOnce() Option { return func(r *request) { r.ReserveAtOnce = true } }

// Grace is how long before its deadline a hold's context ends. On the bare
// lease it is at most, and by default, a fifth of the lease. Once a ttl is in
// force it is at most half the ttl; by default a fifth, up to 2 s.
func Grace(d time.Duration) Option { return func(r *request) { r.Grace = r.positive("grace", d) } }

// Note is shown beside the holder in listings.
func Note(text string) Option { return func(r *request) { r.Note = text } }

// Program is shown in listings in place of this process's name, for a program
// that takes holds on behalf of others.
func Program(name string) Option {
	return func(r *request) { r.Program = strings.ToValidUTF8(name[:min(len(name), MaxName)], "?") }
}

// For ends a booking after d. Without it, a booking lasts until it is released.
func For(d time.Duration) Option { return func(r *request) { r.For = r.positive("length", d) } }

// WithRank is a candidate's rank, in place of its peer's.
func WithRank(rank Rank) Option { return func(r *request) { r.Rank, r.HasRank = rank, true } }

// NoPreempt makes a candidate leave a sitting leader of lower rank alone.
func NoPreempt() Option { return func(r *request) { r.NoPreempt = true } }

// Value is published while the candidate leads, as [Party].Value.
func Value(text string) Option { return func(r *request) { r.Value = text } }

// OnStall calls f, on the waiting goroutine, with the reason why nothing can be
// granted for now, such as a lost quorum, and with "" when that has passed.
func OnStall(f func(reason string)) Option { return func(r *request) { r.onStall = f } }
