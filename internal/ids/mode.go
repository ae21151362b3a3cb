package ids

// Mode is the way a name is held. Two holds may overlap only if they have the
// same mode and it is not Exclusive.
type Mode uint16

// The fixed modes. Higher values come from SlotsMode.
const (
	Exclusive Mode = iota + 1
	Shared
)

// SlotsMode is the mode in which users of an n-slot name hold the name itself.
// Each n has its own, so users who disagree about n exclude each other.
func SlotsMode(n int) Mode { return Shared + Mode(n) }

// Slots is the n given to SlotsMode, or 0 for any other mode.
func (m Mode) Slots() int { return max(int(m)-int(Shared), 0) }

// Conflicts reports whether holds in the two modes must not overlap.
func (m Mode) Conflicts(other Mode) bool { return m == Exclusive || m != other }
