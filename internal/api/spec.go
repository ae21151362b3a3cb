package api

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/peer/peer/internal/ids"
)

// Limits on what clients may ask for.
const (
	MaxName    = 255
	MaxText    = 1024 // a note or a published value, in bytes
	MaxSlots   = 1024
	MaxSet     = 256 // names in one any or all
	MaxTTL     = 24 * time.Hour
	MaxBooking = 10 * 365 * 24 * time.Hour
	// MaxClaims bounds the holds and waiters of one peer. A claim counts once
	// for each name or slot that it may wait on.
	MaxClaims = 1 << 20
	// MaxClaimsPerUser leaves room for other users when one runs away.
	MaxClaimsPerUser = MaxClaims / 4
)

// Kind says what a claim asks for.
type Kind uint8

// The kinds of claim.
const (
	One      Kind = iota // Name, or one of its Slots
	Any                  // one of Set
	All                  // the whole of Set
	Election             // to lead Name
)

// Period numbers the periods of a once job by the Unix second at which each starts.
type Period int64

// Spec describes one claim. Its zero values give an exclusive lock that waits.
type Spec struct {
	Kind   Kind
	Name   string
	Set    []string
	Shared bool
	Slots  int
	Try    bool
	// TTL is how long the hold outlives a cut or a restart of its peer. Zero
	// means the bare lease.
	TTL time.Duration
	// TTLIsDefault lets a longer lease stand in for TTL, where it would be an error.
	TTLIsDefault bool
	// ReserveAtOnce records the ttl at the grant, and not only once the hold has lasted.
	ReserveAtOnce bool
	// Grace is how long the holder wants for stopping once it is told to.
	Grace time.Duration
	Note  string

	// Book makes the grant a booking, which lasts For, or until released if For is zero.
	Book bool
	For  time.Duration

	// Period, if not zero, is granted at most once in the cluster; others get ErrAlreadyRan.
	Period Period

	// Rank counts only if HasRank; otherwise the candidate has its peer's rank.
	Rank      ids.Rank
	HasRank   bool
	NoPreempt bool
	Value     string
}

// Check reports, as ErrInvalid, the first thing wrong with the spec.
func (s *Spec) Check() error {
	if err := s.checkNames(); err != nil {
		return err
	}
	switch {
	case s.Slots < 0 || s.Slots > MaxSlots:
		return Errorf(ErrInvalid, "%d slots: give a number from 1 to %d", s.Slots, MaxSlots)
	case s.Slots > 0 && (s.Shared || s.Kind != One):
		return Errorf(ErrInvalid, "slots cannot be combined with shared, any, all or an election: drop one")
	case s.Kind == Election && (s.Shared || s.Try || s.Book || s.Period != 0):
		return Errorf(ErrInvalid, "an election cannot be shared, tried, booked or run once: use a lock for that")
	case s.Kind != Election && (s.HasRank || s.NoPreempt || s.Value != ""):
		return Errorf(ErrInvalid, "rank, no-preempt and value belong to elections: drop them from this lock")
	case s.Period != 0 && (s.Kind != One || s.Shared || s.Slots > 0 || s.Book):
		return Errorf(ErrInvalid, "a once job takes one name exclusively: drop the other options")
	case s.TTL < 0 || s.TTL > MaxTTL:
		return Errorf(ErrInvalid, "a ttl of %v is out of range: give at most %v, or book the name", s.TTL, MaxTTL)
	case s.Grace < 0 || s.Grace > MaxTTL:
		return Errorf(ErrInvalid, "a grace of %v is out of range: give a positive time below the ttl", s.Grace)
	case s.Book && s.TTL != 0:
		return Errorf(ErrInvalid, "a booking has no ttl: give it a length instead")
	case !s.Book && s.For != 0:
		return Errorf(ErrInvalid, "only a booking has a length: book the name, or use a ttl")
	}
	if err := CheckBookingLength(s.For); err != nil {
		return err
	}
	if err := CheckText("note", s.Note); err != nil {
		return err
	}
	return CheckText("value", s.Value)
}

func (s *Spec) checkNames() error {
	switch s.Kind {
	case One, Election:
		return CheckName(s.Name)
	case Any, All:
	default:
		return Errorf(ErrInvalid, "unknown kind of lock %d: upgrade this machine's peer", s.Kind)
	}
	if len(s.Set) == 0 || len(s.Set) > MaxSet {
		return Errorf(ErrInvalid, "the list has %d names: give 1 to %d", len(s.Set), MaxSet)
	}
	for i, name := range s.Set {
		if err := CheckName(name); err != nil {
			return err
		}
		if slices.Contains(s.Set[:i], name) {
			return Errorf(ErrInvalid, "%q is in the list twice: name it once", name)
		}
	}
	return nil
}

// CheckName reports, as ErrInvalid, why name cannot name a lock or an election.
func CheckName(name string) error {
	switch {
	case name == "":
		return Errorf(ErrInvalid, "a name is empty: give one of 1 to %d bytes", MaxName)
	case len(name) > MaxName:
		return Errorf(ErrInvalid, "a name is %d bytes long: shorten it to %d", len(name), MaxName)
	}
	return CheckText("name", name)
}

// CheckText reports, as ErrInvalid, why text cannot be a note or a value.
func CheckText(what, text string) error {
	switch {
	case text == "":
	case len(text) > MaxText:
		return Errorf(ErrInvalid, "the %s is %d bytes long: shorten it to %d", what, len(text), MaxText)
	case !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0:
		return Errorf(ErrInvalid, "the %s %q is not text: use UTF-8 with no NUL", what, text)
	}
	return nil
}

// CheckBookingLength reports, as ErrInvalid, a length that no booking can have.
func CheckBookingLength(d time.Duration) error {
	if d < 0 || d > MaxBooking {
		return Errorf(ErrInvalid, "a booking for %v is out of range: give up to ten years, or no length to keep it until released", d)
	}
	return nil
}
