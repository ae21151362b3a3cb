package api

import (
	"time"

	"github.com/peer/peer/internal/ids"
)

// Verb names a change that a client asks the cluster to make.
type Verb string

// The verbs, with the fields of Op that each reads.
const (
	SetPolicy      Verb = "set-policy"   // Name is the pattern; Algorithm
	UnsetPolicy    Verb = "unset-policy" // Name is the pattern
	ReleaseBooking Verb = "release"      // Name; Fence, if not zero
	ExtendBooking  Verb = "extend"       // Name, For; Fence, if not zero
	Break          Verb = "break"        // Name; Fence, if not zero
	Forget         Verb = "forget"       // Name is a node's name or id
	Leave          Verb = "leave"        // the peer stops afterwards
	RotateKey      Verb = "rotate-key"   // Name is the new key's text
	Recover        Verb = "recover"      // Fence is a floor for new tokens
)

// Op is one such change.
type Op struct {
	Verb      Verb          `json:"verb"`
	Name      string        `json:"name,omitempty"`
	Algorithm ids.Algorithm `json:"algorithm"`
	Fence     Fence         `json:"fence,string,omitempty"`
	For       time.Duration `json:"for,omitempty"`
}
