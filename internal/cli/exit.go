package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/peer/peer"
)

// Exit statuses. Scripts depend on them; those above 63 follow sysexits(3).
const (
	exitNo          = 1 // someone else has it, nobody leads, not held, refused
	exitUsage       = 64
	exitUnavailable = 68 // no peer, or no lease
	exitCannotStart = 69
	exitFailure     = 71 // anything else, so that it is never taken for "busy"
	exitLost        = 75
	exitDenied      = 77
)

// statusError ends the program with a chosen status.
type statusError struct {
	status int
	cause  error
}

// exitWith ends the program with status, and prints cause unless that is nil.
func exitWith(status int, cause error) error { return &statusError{status, cause} }

func (e *statusError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *statusError) Unwrap() error { return e.cause }

// usageErrorf reports wrong usage. The text names the cause and the next step.
func usageErrorf(format string, args ...any) error {
	return exitWith(exitUsage, fmt.Errorf(format, args...))
}

// flagError rewords the library's complaint about a flag's value. It writes every
// flag with one dash, names Go types, and says only "parse error" of a bad boolean.
func flagError(err error) error {
	text := err.Error()
	if cause, ok := strings.CutSuffix(text, ": parse error"); ok {
		text = cause + ": give true or false"
	}
	if before, rest, ok := strings.Cut(text, `" as `); ok {
		if _, source, ok := strings.Cut(rest, " value from "); ok {
			text = before + `" from ` + source
		}
	}
	return usageErrorf("%s", strings.NewReplacer(" for flag -", " for --", " for flag ", " for --").Replace(text))
}

// report prints err as one line and returns its exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	if text := err.Error(); text != "" {
		notef("%s", text)
	}
	return statusOf(err)
}

func statusOf(err error) int {
	if chosen, ok := errors.AsType[*statusError](err); ok {
		return chosen.status
	}
	switch {
	case isAny(err, peer.ErrInvalid, peer.ErrSlotsDiffer):
		return exitUsage
	case isAny(err, peer.ErrLost):
		return exitLost
	case isAny(err, peer.ErrNoPeer, peer.ErrNoQuorum):
		return exitUnavailable
	case isAny(err, peer.ErrDenied):
		return exitDenied
	case isAny(err, peer.ErrBusy, peer.ErrNotHeld, peer.ErrNoLeader, peer.ErrRefused):
		return exitNo
	}
	return exitFailure
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
