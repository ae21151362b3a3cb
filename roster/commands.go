package roster

import (
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// Command is a change that a member asks the cluster to make. Pass it by value.
type Command interface {
	kind() commandKind
	// apply runs on every node, and gives the same outcome on each.
	apply(s *state, by Member) error
}

// Reserve records a reservation for the submitter, which sets Member, Since and Until.
type Reserve struct {
	Reservation
	// For is the length of a booking. Zero means until released.
	For time.Duration
}

// Unreserve removes a reservation. It succeeds if there is none.
type Unreserve struct{ ID ids.Hold }

// Extend makes a booking last For from now, or until released if For is zero. It never shortens.
type Extend struct {
	ID  ids.Hold
	For time.Duration
}

// Break marks a reservation as broken, so that it cannot be reclaimed or extended.
type Break struct {
	ID ids.Hold
	By string
}

// Reclaim gives the submitter those of its node's reservations whose member has
// left the view, and changes the epoch. It skips those that it cannot have, and
// fails only if that is all of them.
type Reclaim struct{ IDs []ids.Hold }

// Mark records that a once job has run. It fails with api.ErrAlreadyRan unless
// Period is above the stored one.
type Mark struct {
	Name   string
	Period api.Period
}

// SetPolicy picks the algorithm for a pattern, and changes the epoch.
type SetPolicy struct {
	Pattern   string
	Algorithm ids.Algorithm
}

// UnsetPolicy removes a pattern, and changes the epoch.
type UnsetPolicy struct{ Pattern string }

// NewEpoch changes the epoch and nothing else.
type NewEpoch struct{}

// Forget takes the vote from an absent node, or from the submitter's own.
type Forget struct{ Node ids.Node }

// commandKind values are stored and sent, so they never change.
type commandKind uint8

const (
	kindReserve commandKind = iota + 1
	kindUnreserve
	kindExtend
	kindBreak
	kindReclaim
	kindMark
	kindSetPolicy
	kindUnsetPolicy
	kindNewEpoch
	kindForget
)

func (Reserve) kind() commandKind     { return kindReserve }
func (Unreserve) kind() commandKind   { return kindUnreserve }
func (Extend) kind() commandKind      { return kindExtend }
func (Break) kind() commandKind       { return kindBreak }
func (Reclaim) kind() commandKind     { return kindReclaim }
func (Mark) kind() commandKind        { return kindMark }
func (SetPolicy) kind() commandKind   { return kindSetPolicy }
func (UnsetPolicy) kind() commandKind { return kindUnsetPolicy }
func (NewEpoch) kind() commandKind    { return kindNewEpoch }
func (Forget) kind() commandKind      { return kindForget }

// anyCommand codes a command of any kind.
type anyCommand struct{ Command }

func (a *anyCommand) code(c *coder) {
	var kind commandKind
	if !c.reading {
		kind = a.kind()
	}
	codeUint(c, &kind)
	switch kind {
	case kindReserve:
		codeAs(a, func(v *Reserve) { codeReservation(c, &v.Reservation); codeInt(c, &v.For) })
	case kindUnreserve:
		codeAs(a, func(v *Unreserve) { codeHold(c, &v.ID) })
	case kindExtend:
		codeAs(a, func(v *Extend) { codeHold(c, &v.ID); codeInt(c, &v.For) })
	case kindBreak:
		codeAs(a, func(v *Break) { codeHold(c, &v.ID); codeText(c, &v.By) })
	case kindReclaim:
		codeAs(a, func(v *Reclaim) { codeList(c, &v.IDs, codeHold) })
	case kindMark:
		codeAs(a, func(v *Mark) { codeMark(c, v) })
	case kindSetPolicy:
		codeAs(a, func(v *SetPolicy) { codePolicy(c, (*api.Policy)(v)) })
	case kindUnsetPolicy:
		codeAs(a, func(v *UnsetPolicy) { codeText(c, &v.Pattern) })
	case kindNewEpoch:
		a.Command = NewEpoch{}
	case kindForget:
		codeAs(a, func(v *Forget) { codeID(c, &v.Node) })
	default:
		c.require(false)
	}
}

func codeAs[T Command](a *anyCommand, fields func(*T)) {
	var v T
	if a.Command != nil {
		v = a.Command.(T) //nolint:forcetypeassert // Commands are passed by value, and the kind names the type.
	}
	fields(&v)
	a.Command = v
}
