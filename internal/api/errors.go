package api

import "fmt"

// Code is a class of failure. It is an error, so that errors.Is can test for it.
type Code uint8

// The classes of failure. Their values cross sockets, so they never change.
const (
	ErrInvalid Code = iota + 1
	ErrBusy
	ErrNoPeer
	ErrNoQuorum
	ErrLost
	ErrDeposed
	ErrBroken
	ErrSlotsDiffer
	ErrAlreadyRan
	ErrNotHeld
	ErrDenied
	ErrLimit
	ErrClosed
	ErrNoLeader
	ErrRefused
)

var codeTexts = map[Code]string{
	ErrInvalid:     "invalid request",
	ErrBusy:        "someone else has it",
	ErrNoPeer:      "no peer runs here",
	ErrNoQuorum:    "no quorum",
	ErrLost:        "the hold was lost",
	ErrDeposed:     "a higher rank took over",
	ErrBroken:      "the hold was broken",
	ErrSlotsDiffer: "users of the name disagree about its slots",
	ErrAlreadyRan:  "this period has already run",
	ErrNotHeld:     "not held",
	ErrDenied:      "permission denied",
	ErrLimit:       "a limit was reached",
	ErrClosed:      "the client is closed",
	ErrNoLeader:    "nobody leads",
	ErrRefused:     "the cluster refused the change",
}

func (c Code) Error() string {
	if text, ok := codeTexts[c]; ok {
		return text
	}
	return fmt.Sprintf("error %d", uint8(c))
}

// Is makes being deposed or broken a way of losing a hold.
func (c Code) Is(target error) bool {
	return target == ErrLost && (c == ErrDeposed || c == ErrBroken)
}

// Error is a failure with one line that names its cause and the next step.
type Error struct {
	Code Code   `json:"code"`
	Text string `json:"text"`
}

// Errorf builds an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Code }
