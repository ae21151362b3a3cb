package ids

import (
	"fmt"
	"slices"
)

// Algorithm is a way of deciding who holds a name.
type Algorithm uint8

// The algorithms. Their values are stored and sent, so they never change.
const (
	Broadcast Algorithm = iota
	Central
	Ring

	// Algorithms is how many there are.
	Algorithms = iota
)

var algorithmNames = [Algorithms]string{"broadcast", "central", "ring"}

func (a Algorithm) String() string {
	if a >= Algorithms {
		return fmt.Sprintf("algorithm(%d)", uint8(a))
	}
	return algorithmNames[a]
}

// MarshalText writes the algorithm's name.
func (a Algorithm) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads an algorithm's name.
func (a *Algorithm) UnmarshalText(text []byte) error {
	i := slices.Index(algorithmNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown algorithm %q: use broadcast, central or ring", text)
	}
	*a = Algorithm(i)
	return nil
}
