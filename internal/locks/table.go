// Package locks is one member's table of holds and waiters. It builds every
// kind of lock, and the leases and fencing tokens that go with them, on
// whichever algorithm the view picks for a name.
package locks

import (
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/freelist"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// Roster is what the table reads from, and tells, the roster.
type Roster interface {
	View() *roster.View
	Self() ids.Member
	Lease() roster.Lease
	Reason() string
	Halted() bool
	Entered(ids.Epoch)
	TakeTouched() (holds []ids.Hold, all bool)
}

// Host is what the table acts through. No method calls back into the table
// before it returns.
type Host interface {
	// Send delivers msg reliably and in order, or reports that it cannot.
	Send(to ids.Session, msg []byte) error
	// Submit asks the roster for a change. done may be nil.
	Submit(c roster.Command, done func(clock.Instant, error))
	// OtherSlots looks across the cluster for a user of name whose number of
	// slots is not n, and reports that number, or 0.
	OtherSlots(name string, n int, done func(now clock.Instant, other int))
	// Renewed gives the new deadline of the holds that follow the lease.
	Renewed(until clock.Instant)
}

// Config describes the member that a table belongs to.
type Config struct {
	Node  ids.Node
	Name  string
	Rank  ids.Rank
	Lease time.Duration
	Meter api.Meter // may be nil
}

// Table is a plain state machine, and is not safe for concurrent use.
type Table struct {
	config   Config
	roster   Roster
	host     Host
	observer Observer

	now     clock.Instant
	lamport ids.Stamp
	self    ids.Member
	round   *round // nil while outside the view
	early   earlyMessages
	packet  []byte

	lease    roster.Lease
	leased   bool
	stopping bool

	claims   list[Claim]
	load     int
	accounts map[api.UID]*int
	queues   map[string]*queue
	contests map[string]*contest

	// The same user takes the same name again, as a rule. These spare it the maps and the allocator.
	lastUser    api.UID
	lastAccount *int
	lastQueue   *queue // stays in queues even while it is empty
	spareQueues freelist.List[queue]
	spareClaims freelist.List[Claim]

	// The algorithms must not be re-entered, so what they decide waits here for settle.
	verdicts []verdict
	outcomes []outcome
	winners  []*Claim

	periodic []*Claim
	timed    []*Claim // holds with a deadline of their own
	expiry   clock.Instant
	reservations
	announcer

	grants, lost uint64
}

// New returns an empty table. Call Sync whenever the roster has changed.
func New(config Config, r Roster, host Host) *Table {
	return &Table{
		config:       config,
		roster:       r,
		host:         host,
		accounts:     map[api.UID]*int{},
		queues:       map[string]*queue{},
		contests:     map[string]*contest{},
		expiry:       clock.Never,
		reservations: newReservations(),
		announceAt:   clock.Never,
	}
}

// Sync takes in the roster's view, membership and lease.
func (t *Table) Sync(now clock.Instant) {
	t.advance(now)
	if self := t.roster.Self(); self != t.self || t.round != nil && t.round.cluster != t.roster.View().Cluster {
		t.leaveView()
		t.self = self
	}
	if t.roster.Halted() {
		// Another cluster or a twin is at work, and knows nothing of our reservations.
		for _, c := range t.returning {
			t.revoke(c, api.Errorf(api.ErrLost, "%s", t.roster.Reason()))
		}
	}
	if t.self != 0 {
		view := t.roster.View()
		t.reviewReservations(view)
		if t.round == nil || t.round.epoch != view.Epoch {
			t.enter(view)
		}
		t.renew(t.roster.Lease())
		t.reviewPeriods()
		t.reclaim()
	}
	t.settle()
}

// Tick runs the timers that are due.
func (t *Table) Tick(now clock.Instant) {
	t.advance(now)
	t.reserveDue()
	t.announceDue()
	if t.round != nil {
		t.round.bully.Tick(now)
	}
	t.settle()
}

// Next is when Tick is next needed.
func (t *Table) Next() clock.Instant {
	next := min(t.expiry, t.announceAt, t.nextReserve())
	if t.leased {
		next = min(next, t.lease.Until)
	}
	if t.round != nil {
		next = min(next, t.round.bully.Next())
	}
	return next
}

// Leased reports whether the member has a valid lease.
func (t *Table) Leased(now clock.Instant) bool { return t.leased && now < t.lease.Until }

// Ready reports whether the member can grant.
func (t *Table) Ready(now clock.Instant) bool {
	return t.Leased(now) && t.round != nil && t.round.open && t.lamport.Ticks() < lastTick && !t.stopping
}

// Counts are the grants made and the holds lost since the start.
func (t *Table) Counts() (grants, lost uint64) { return t.grants, t.lost }

// advance begins every step: nothing may act on a deadline that has passed.
func (t *Table) advance(now clock.Instant) {
	t.now = now
	if t.leased && now >= t.lease.Until {
		t.lapse()
	}
	if now >= t.expiry {
		t.reviewDeadlines()
	}
}

// settle ends every step: it acts on what the algorithms have decided, and on
// what they decide in turn.
func (t *Table) settle() {
	for {
		switch {
		case len(t.verdicts) > 0:
			drain(&t.verdicts, t.judge)
		case len(t.outcomes) > 0:
			drain(&t.outcomes, t.conclude)
		case len(t.winners) > 0 && t.Ready(t.now):
			t.deliverNext()
		default:
			return
		}
	}
}

// drain empties a work list that may grow meanwhile.
func drain[T any](work *[]T, do func(T)) {
	for i := 0; i < len(*work); i++ {
		do((*work)[i])
	}
	clear(*work)
	*work = (*work)[:0]
}
