package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/engine"
)

var root = api.Caller{User: "root", Program: "sim", Admin: true}

// Client is one claim, made by the worst client that still keeps the rules: it
// goes on using a hold until it releases it or the very end of its deadline.
type Client struct {
	Spec api.Spec
	// Grant has a zero Fence until the claim is granted.
	Grant              api.Grant
	AskedAt, GrantedAt time.Duration
	// Err says why the claim was refused or the hold was revoked.
	Err error
	// OnGrant, OnRevoke and OnEnd, if set, run outside the peer.
	OnGrant, OnRevoke, OnEnd func()

	machine      *Machine
	claim        engine.Claim
	deadline     time.Duration // in true time
	followsLease bool
	extended     bool
	resumed      bool
	ended        bool
}

// Claim has a new client on the machine ask for spec.
func (m *Machine) Claim(spec api.Spec) *Client {
	c := &Client{Spec: spec, AskedAt: m.world.now, machine: m}
	m.clients = append(m.clients, c)
	if m.engine == nil {
		c.finish(api.ErrNoPeer)
	}
	m.call(func() {
		m.world.logf("%v", c)
		c.attach(m.engine.Claim(m.Clock(), &c.Spec, &root, listener{c}))
	})
	return c
}

func (c *Client) attach(claim engine.Claim, err error) {
	if c.claim = claim; err != nil && c.Grant.Fence == 0 {
		c.finish(err)
	}
}

func (c *Client) String() string {
	s := &c.Spec
	state := "waits for"
	if c.Grant.Fence != 0 {
		state = fmt.Sprintf("holds (%s, token %d.%d, slot %d)", c.Grant.Name, c.Grant.Fence.Epoch(), c.Grant.Fence.Ticks(), c.Grant.Slot)
	}
	return fmt.Sprintf("%s %s kind=%d %s%v shared=%v slots=%d try=%v ttl=%v book=%v period=%d rank=%d",
		c.machine.Name, state, s.Kind, s.Name, s.Set, s.Shared, s.Slots, s.Try, s.TTL, s.Book, s.Period, s.Rank)
}

// Holding reports whether the client is using its hold.
func (c *Client) Holding() bool {
	return c.Grant.Fence != 0 && !c.ended && c.machine.world.now < c.deadline
}

// Waiting reports whether the claim has been neither granted nor ended.
func (c *Client) Waiting() bool { return c.Grant.Fence == 0 && !c.ended }

// Ended reports whether the client has gone. A booking's goes once it is granted.
func (c *Client) Ended() bool { return c.ended }

// Release stops using the hold, or waiting, and tells the peer.
func (c *Client) Release() {
	if c.ended {
		return
	}
	c.finish(nil)
	m := c.machine
	m.call(func() { m.engine.Release(m.Clock(), c.claim) })
}

func (c *Client) finish(err error) {
	if c.ended {
		return
	}
	m := c.machine
	m.world.logf("%v: ends: %v", c, err)
	c.ended = true
	if c.Err == nil {
		c.Err = err
	}
	m.clients = slices.DeleteFunc(slices.Clone(m.clients), func(other *Client) bool { return other == c })
	c.outside(&c.OnEnd)
}

func (c *Client) outside(hook *func()) {
	c.machine.world.After(0, func() {
		if *hook != nil {
			(*hook)()
		}
	})
}

// moveDeadline never revives a hold: a client whose deadline has passed has stopped.
// Nor does it shorten one: a real client needs time to stop, and was promised it.
func (c *Client) moveDeadline(deadline clock.Instant) {
	if c.Holding() {
		c.deadline = max(c.deadline, c.lastMoment(deadline))
	}
}

// lastMoment allows for the rounding between the machine's clock and true time.
func (c *Client) lastMoment(deadline clock.Instant) time.Duration {
	return c.machine.trueTime(deadline) - 4
}

func (c *Client) watchDeadline() {
	w := c.machine.world
	w.After(c.deadline-w.now, func() {
		switch {
		case c.Holding():
			c.watchDeadline()
		case !c.ended:
			w.reach(DriftingDeadline, c.machine.rate != 1)
			if c.Err == nil {
				c.Err = api.ErrLost
			}
			c.Release()
		}
	})
}

func (c *Client) disconnect() {
	c.claim, c.followsLease = engine.Claim{}, false
	if c.Waiting() {
		c.finish(api.ErrNoPeer)
	}
}

func (c *Client) resume() {
	if m := c.machine; c.Holding() && c.extended && c.Err == nil {
		c.resumed = true
		m.call(func() { c.attach(m.engine.Resume(m.Clock(), c.Grant.Fence, &root, listener{c})) })
	}
}

type listener struct{ *Client }

func (listener) Stalled(string)      {}
func (l listener) Refused(err error) { l.finish(err) }

func (l listener) Granted(g api.Grant) {
	c, m := l.Client, l.machine
	c.Grant, c.GrantedAt = g, m.world.now
	m.world.logf("%v", c)
	if min(g.Deadline, m.leasedUntil) <= m.Clock() {
		m.world.failf("granted without a lease: %v", c)
	}
	c.deadline, c.followsLease = c.lastMoment(g.Deadline), true
	m.world.checker.granted(c)
	c.outside(&c.OnGrant)
	if c.Spec.Book {
		c.finish(nil)
	} else {
		c.watchDeadline()
	}
}

func (l listener) Extended(deadline clock.Instant) {
	l.followsLease, l.extended = false, true
	l.machine.world.reach(Reclaim, l.resumed && l.Holding())
	l.moveDeadline(deadline)
}

func (l listener) Revoked(cause error, deadline clock.Instant) {
	c := l.Client
	c.machine.world.logf("%v: revoked: %v", c, cause)
	c.followsLease, c.Err = false, cause
	c.moveDeadline(deadline)
	c.outside(&c.OnRevoke)
}
