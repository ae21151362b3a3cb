package mutex

import "github.com/peer/peer/internal/ids"

// Holds sums up some holds of one name. The zero value is none.
type Holds struct {
	// Mode is the mode they share. Survivors in different modes count as
	// Exclusive until the last has ended.
	Mode  ids.Mode
	Count uint32
}

// Add counts one more hold.
func (h *Holds) Add(mode ids.Mode) {
	if h.Block(mode) {
		mode = ids.Exclusive
	}
	h.Mode = mode
	h.Count++
}

// Remove counts n fewer holds.
func (h *Holds) Remove(n uint32) {
	if n >= h.Count {
		*h = Holds{}
		return
	}
	h.Count -= n
}

// Block reports whether a request in this mode has to wait for the holds.
func (h *Holds) Block(mode ids.Mode) bool { return h.Count > 0 && h.Mode.Conflicts(mode) }
