package local

import (
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
)

// servedClaim turns what becomes of a claim into frames.
type servedClaim struct {
	visit    *visit
	id       claimID
	claim    Claim         // belongs to the connection's reader
	extended clock.Instant // the last deadline sent; belongs to the peer
	stalled  bool          // belongs to the peer
}

func (v *visit) claim(f *frame) error {
	if v.batch == nil {
		v.batch, v.claims = v.peer.Connect(v.caller, v), map[claimID]*servedClaim{}
	}
	c := &servedClaim{visit: v, id: f.claim}
	v.mu.Lock()
	taken, full := v.claims[c.id] != nil, len(v.claims) >= api.MaxClaims
	if !taken {
		v.claims[c.id] = c
	}
	v.mu.Unlock()

	var err error
	switch {
	case taken:
		return codec.ErrMalformed
	case full:
		err = api.Errorf(api.ErrLimit, "this client has %d holds that it never released: release each, also after it is lost", api.MaxClaims)
	case f.kind == kindClaim:
		c.claim, err = v.batch.Claim(v.now, f.request, c)
	default:
		c.claim, err = v.batch.Join(f.hold, f.how, c)
	}
	if err != nil {
		c.Refused(err)
	}
	return nil
}

func (v *visit) finish(f *frame) {
	switch c := v.forget(f.claim); {
	case c == nil: // it crossed our refusal
	case f.kind == kindRelease:
		c.claim.Release(v.now)
	default:
		c.claim.Drop()
	}
}

func (v *visit) forget(id claimID) *servedClaim {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := v.claims[id]
	delete(v.claims, id)
	return c
}

// Renewed implements Outlet.
func (v *visit) Renewed(until clock.Instant) {
	if !v.behind() {
		v.out.add(&frame{kind: kindRenewed, at: until})
	}
}

// Flush implements Outlet.
func (v *visit) Flush() { v.out.flush() }

func (c *servedClaim) Stalled(reason string) {
	// The end of a stall is always sent, and so at most once for each start that was.
	if (reason == "" && c.stalled) || (reason != "" && !c.visit.behind()) {
		c.stalled = reason != ""
		c.visit.out.add(&frame{kind: kindStalled, claim: c.id, reason: reason})
	}
}

func (c *servedClaim) Granted(g api.Grant) {
	c.visit.out.add(&frame{kind: kindGranted, claim: c.id, grant: g})
}

func (c *servedClaim) Refused(err error) {
	c.visit.forget(c.id)
	c.visit.out.add(&frame{kind: kindRefused, claim: c.id, err: err})
}

func (c *servedClaim) Extended(deadline clock.Instant) {
	// Renewals of many holds come in a burst, so the client must be far behind to miss one.
	if c.extended == 0 || deadline < c.extended || c.visit.out.backlog() < maxExtendedBacklog {
		c.extended = deadline
		c.visit.out.add(&frame{kind: kindExtended, claim: c.id, at: deadline})
	}
}

// maxExtendedBacklog has room for one deadline for each claim that a user may have.
const maxExtendedBacklog = 32 * api.MaxClaimsPerUser

func (c *servedClaim) Revoked(cause error, deadline clock.Instant) {
	c.visit.out.add(&frame{kind: kindRevoked, claim: c.id, err: cause, at: deadline})
}

// Detached has nothing to send: the connection is about to end.
func (c *servedClaim) Detached(error) {}
