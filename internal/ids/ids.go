// Package ids holds the identifiers and small values that every layer shares.
package ids

import "fmt"

// Cluster names one founding. Forced recovery takes a new one. Zero means none.
type Cluster uint64

// Node names a data directory. It outlives restarts and changes of address.
type Node uint64

// Session names one start of a peer process. It is what packets are addressed to.
type Session uint64

// Member names one incarnation of a node in the view. It is never reused. Zero means none.
type Member uint32

// Rank orders members and candidates: the highest leads.
type Rank int32

// Epoch numbers the views of a cluster, from 1.
type Epoch uint32

// Stamp is a Lamport time with the epoch in its high bits, so stamps keep
// rising across views. The stamp of a grant is its fencing token.
type Stamp uint64

const (
	tickBits = 35

	// MaxEpoch is the last epoch whose stamps fit a signed 64-bit integer.
	MaxEpoch Epoch = 1<<(63-tickBits) - 1

	// TicksPerEpoch is how many stamps one epoch holds.
	TicksPerEpoch = 1 << tickBits
)

// Start is the lowest stamp of the epoch.
func (e Epoch) Start() Stamp { return Stamp(e) << tickBits }

// Epoch is the epoch in which the stamp was taken.
func (s Stamp) Epoch() Epoch { return Epoch(s >> tickBits) }

// Ticks is the Lamport time within the stamp's epoch.
func (s Stamp) Ticks() uint64 { return uint64(s) % TicksPerEpoch }

// Hold names one grant across the cluster: a node never issues a stamp twice.
type Hold struct {
	Node  Node
	Fence Stamp
}

func (c Cluster) String() string { return fmt.Sprintf("%016x", uint64(c)) }
func (n Node) String() string    { return fmt.Sprintf("%016x", uint64(n)) }
func (s Session) String() string { return fmt.Sprintf("%016x", uint64(s)) }
