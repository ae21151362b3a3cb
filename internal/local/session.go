// Package local connects a machine's peer to its clients: the interface that a
// client uses, and the Unix socket protocol that carries it between processes.
//
// A connection is one of three kinds, told by its first frame after the hello.
// A claims connection carries any number of claims, in binary. A query and a
// watch each take a connection of their own and speak JSON, so that a large or
// unread answer never delays a deadline.
package local

import (
	"context"
	"iter"
	"time"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// Backend is a peer as one client sees it, in this process or across a socket.
type Backend interface {
	// Session returns the live session, and starts one if the last has ended.
	Session(ctx context.Context) (Session, error)
	Ask(ctx context.Context, q Query) (Answer, error)
	// Watch ends with an error, unless the caller stops it.
	Watch(ctx context.Context, f api.Filter) iter.Seq2[api.Event, error]
	// Close detaches every claim, with ErrClosed, and only then gives them up.
	Close() error
}

// Session owns claims. When it ends, those that no other session owns are released.
type Session interface {
	// Claim does not keep r. A refusal comes as the error or through l.Refused.
	Claim(now clock.Instant, r *Request, l Listener) (Claim, error)
	// Join becomes an owner of a hold that exists.
	Join(id ids.Hold, how Joining, l Listener) (Claim, error)
	// Share lets other sessions attach to c, whose token is fence. It may cross c's release.
	Share(c Claim, fence ids.Stamp)
	// Terms is valid once a claim has been granted. It takes no lock.
	Terms() Terms
	// Until is the deadline of the holds that follow the lease. It takes no lock.
	Until() clock.Instant
	// Silent is ErrNoPeer if the peer should have spoken since then, and has not.
	Silent(since clock.Instant) error
}

// Terms are the facts about a peer that its clients need.
type Terms struct {
	Node  ids.Node
	Lease time.Duration
}

// Request is a claim as a client makes it.
type Request struct {
	api.Spec
	// Program, if set, is shown in listings in place of the caller's own name.
	Program string
}

// Joining is a way to become an owner of a hold.
type Joining uint8

// The ways of joining. Their values cross sockets.
const (
	// Attach joins a live hold. Listener.Granted confirms it, with no name or slot.
	Attach Joining = iota
	// Resume takes a reserved hold back after a restart of the peer.
	// Listener.Extended confirms it.
	Resume
	// ResumeShared is Resume by one of several owners. The others may still be
	// at work, so the hold outlasts this one's session until their deadline.
	ResumeShared
)

// Listener hears what becomes of a claim. Its methods must not block, or call
// a Session or Claim method that takes a lock.
type Listener interface {
	api.Listener
	// Detached says that the session has ended. Nothing follows it.
	Detached(err error)
}

// Claim is one session's part in a wait or a hold. Release or Drop ends it, and
// only one of them may be called, once: the peer reuses its memory.
type Claim interface {
	// Release ends the wait, or the hold for all its owners, or undoes the booking.
	Release(now clock.Instant)
	// Drop gives up only this owner's part. It also accepts a booking, which the
	// end of the session would undo, and reports whether the peer will hear of it.
	Drop() bool
}

// Topic is what a Query is about.
type Topic string

// The topics, with the fields of Query and Answer that each uses.
const (
	TopicStatus   Topic = "status"   // Status
	TopicNetwork  Topic = "network"  // Status, Network
	TopicLocks    Topic = "locks"    // Filter; Listing
	TopicPolicies Topic = "policies" // Policies
	TopicLeads    Topic = "leads"    // Name; Leads
	TopicChange   Topic = "change"   // Op
)

// Query is a request with one answer.
type Query struct {
	Topic  Topic      `json:"topic"`
	Name   string     `json:"name,omitempty"`
	Filter api.Filter `json:"filter,omitzero"`
	Op     api.Op     `json:"op,omitzero"`
}

// Answer is the reply to a Query.
type Answer struct {
	Status   api.Status       `json:"status,omitzero"`
	Network  discovery.Report `json:"network,omitzero"`
	Listing  api.Listing      `json:"listing,omitzero"`
	Policies []api.Policy     `json:"policies"`
	Leads    bool             `json:"leads,omitempty"`
}

// Peer is what a Server serves.
type Peer interface {
	Terms() Terms
	// Connect starts a session whose calls have their full effect only at its Flush.
	Connect(caller *api.Caller, out Outlet) Batch
	Ask(ctx context.Context, caller *api.Caller, q Query) (Answer, error)
	Watch(ctx context.Context, caller *api.Caller, f api.Filter) iter.Seq2[api.Event, error]
}

// Batch is a Session that sends nothing until it is flushed.
type Batch interface {
	Session
	Flush()
	// Close drops every claim, and flushes.
	Close()
}

// Outlet is the way from a peer to the client of one Batch. Neither method blocks.
type Outlet interface {
	// Renewed is called like a Listener's methods, when Session.Until moves.
	Renewed(until clock.Instant)
	// Flush follows any calls of Renewed or of the session's listeners, outside the peer's lock.
	Flush()
}

// ErrReleasedElsewhere revokes a hold for its other owners when one releases it.
var ErrReleasedElsewhere error = &api.Error{Code: api.ErrNotHeld, Text: "the hold was released by another of its owners"}

// ErrClosed is what a closed Backend returns.
var ErrClosed error = &api.Error{Code: api.ErrClosed, Text: "the client is closed: dial or open a new one"}
