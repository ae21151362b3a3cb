package locks

import (
	"slices"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

type stage uint8

const (
	idle      stage = iota // has had no view or lease yet, or is a candidate that has not won
	seeking                // taking its keys
	won                    // has its keys; waits for the lease and the barrier
	recording              // waits for the roster to record its booking or its period
	holding
	resuming // a client wants back a hold from before the peer's restart
	kept     // a reservation with no process behind it here
	ended
)

// Claim is one client's wait, and then its hold.
type Claim struct {
	link     link[Claim]
	serial   uint64
	account  *int // its user's load
	spec     api.Spec
	caller   *api.Caller
	listener api.Listener

	parts []*part
	// Most claims have one part; it lives here to save two allocations.
	onlyPart part
	partsBuf [1]*part

	stage stage
	// attempt tells an answer meant for this try at the keys from a stale one.
	attempt uint32
	weight  int
	pick    int // the place in the pool that is being tried, or that was granted
	marked  bool

	arrival ids.Stamp
	since   clock.Instant
	id      ids.Hold // set by the grant
	machine string   // of a kept claim

	reservation reservationState
	// deadline is the hold's own; zero while it follows the lease.
	deadline clock.Instant
	// limit is how far the deadline of a revoked hold may still move; zero if not revoked.
	limit clock.Instant
}

// Handle refers to a claim. It is harmless once the claim has ended and its
// memory serves another. The zero Handle refers to none.
type Handle struct {
	claim  *Claim
	serial uint64
}

func (c *Claim) handle() Handle { return Handle{c, c.serial} }

// live is the claim, unless it has been recycled.
func (h Handle) live() *Claim {
	if h.claim == nil || h.claim.serial != h.serial {
		return nil
	}
	return h.claim
}

func (c *Claim) waiting() bool { return c.stage < holding }

func (c *Claim) newPart() *part {
	p := &c.onlyPart
	if p.claim != nil { // a verdict may still point at it
		p = new(part)
	}
	c.parts = append(c.parts, p)
	return p
}

// Claim begins a wait. An error means that l will not be called.
func (t *Table) Claim(now clock.Instant, spec *api.Spec, caller *api.Caller, l api.Listener) (Handle, error) {
	t.advance(now)
	weight := max(1, spec.Slots, len(spec.Set))
	if err := t.admit(spec, caller, weight); err != nil {
		t.settle()
		return Handle{}, err
	}
	c := t.spareClaims.Get()
	c.spec, c.caller, c.listener, c.weight, c.arrival = *spec, caller, l, weight, t.tick()
	c.spec.Set = slices.Clone(spec.Set)
	t.add(c)
	if !t.leased {
		l.Stalled(t.roster.Reason())
	}
	if spec.Period != 0 {
		t.periodic = appendLive(t.periodic, c, func(c *Claim) bool { return !c.waiting() })
	}
	if spec.Kind == api.Election {
		t.joinContest(c)
	} else if t.round != nil && t.leased { // or, in a long outage, the algorithms would collect requests
		t.seek(c)
	}
	t.settle()
	t.announceIfSlow(c)
	return c.handle(), nil
}

func (t *Table) admit(spec *api.Spec, caller *api.Caller, weight int) error {
	if err := spec.Check(); err != nil {
		return err
	}
	switch {
	case spec.TTL != 0 && spec.TTL < t.config.Lease && !spec.TTLIsDefault:
		return api.Errorf(api.ErrInvalid, "a ttl of %v is below this peer's lease: give at least %v", spec.TTL, t.config.Lease)
	case t.stopping:
		return errStopping()
	case t.load+weight > api.MaxClaims:
		return api.Errorf(api.ErrLimit, "this peer has %d holds and waiters, its limit: see `peer locks` and release some", t.load)
	case *t.accountOf(caller.UID)+weight > api.MaxClaimsPerUser:
		return api.Errorf(api.ErrLimit, "you have %d holds and waiters on this peer, the limit for one user: release some", *t.accountOf(caller.UID))
	case spec.Period != 0 && t.alreadyRan(spec):
		return errAlreadyRan(spec)
	case spec.Try && !t.leased:
		return t.NoQuorum()
	}
	return nil
}

// Release cancels a wait or ends a hold. It does nothing to a claim that has ended.
func (t *Table) Release(now clock.Instant, h Handle) {
	t.advance(now)
	c := h.live()
	// No list or callback still points at a plain lock that is held under the bare lease.
	plain := c != nil && c.stage == holding && c.deadline == 0 &&
		c.spec.Kind == api.One && c.spec.Slots == 0 && c.spec.TTL == 0 && c.spec.Period == 0
	if c != nil && c.stage < kept {
		t.end(c)
	}
	t.settle()
	if plain {
		*c = Claim{serial: c.serial + 1}
		t.spareClaims.Put(c)
	}
}

func (t *Table) add(c *Claim) {
	c.link.value = c
	c.parts = c.partsBuf[:0]
	c.since, c.account = t.now, t.accountOf(c.caller.UID)
	t.claims.insert(&c.link, nil)
	t.charge(c, c.weight)
}

func (t *Table) charge(c *Claim, weight int) {
	t.load += weight
	*c.account += weight
}

func (t *Table) accountOf(user api.UID) *int {
	if t.lastAccount == nil || t.lastUser != user {
		if t.accounts[user] == nil {
			t.accounts[user] = new(int)
		}
		t.lastUser, t.lastAccount = user, t.accounts[user]
	}
	return t.lastAccount
}

// end takes a claim out of the table, whatever its stage.
func (t *Table) end(c *Claim) {
	if c.stage == ended {
		return
	}
	if c.stage == holding {
		t.observe(c, false)
		if t.metered(c) {
			t.config.Meter.Held(t.now.Sub(c.since))
		}
	}
	if c.stage == kept {
		delete(t.kept, c.id)
	}
	c.stage = ended
	t.claims.remove(&c.link)
	t.charge(c, -c.weight)
	t.unreserve(c)
	t.dropParts(c)
	if c.spec.Kind == api.Election {
		t.leaveContest(c)
	}
}

func (t *Table) refuse(c *Claim, err error) {
	t.end(c)
	c.listener.Refused(err)
}

// rewind takes a waiter back to before it had any key.
func (t *Table) rewind(c *Claim) {
	t.unreserve(c)
	t.dropParts(c)
	c.stage, c.pick = idle, 0
	c.attempt++
}

// NoQuorum is the error for something that cannot be done without a lease.
func (t *Table) NoQuorum() error { return api.Errorf(api.ErrNoQuorum, "%s", t.roster.Reason()) }

func errStopping() error {
	return api.Errorf(api.ErrNoPeer, "this machine's peer is stopping: start it again with `peer up`")
}
