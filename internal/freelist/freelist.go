// Package freelist recycles values within one state machine. Unlike sync.Pool
// it is deterministic, and keeps its values through garbage collections.
package freelist

// limit is how many spare values a list keeps.
const limit = 256

// List holds spare values. The zero value is ready to use. It is not safe for concurrent use.
type List[T any] struct{ spare stack[*T] }

// Get returns a value as it was given to Put, or a new one.
func (l *List[T]) Get() *T {
	if v := l.spare.pop(); v != nil {
		return v
	}
	return new(T)
}

// Put takes back a value that is no longer used.
func (l *List[T]) Put(v *T) { l.spare.push(v) }

// Slices is like List, for the room behind slices.
type Slices[T any] struct{ spare stack[[]T] }

// Get returns an empty slice, with room if there is any to spare.
func (l *Slices[T]) Get() []T { return l.spare.pop() }

// Put takes back a slice that is no longer used.
func (l *Slices[T]) Put(s []T) {
	if cap(s) > 0 {
		l.spare.push(s[:0])
	}
}

type stack[T any] []T

func (s *stack[T]) push(v T) {
	if len(*s) < limit {
		*s = append(*s, v)
	}
}

// pop returns the zero value if the stack is empty.
func (s *stack[T]) pop() (v T) {
	if last := len(*s) - 1; last >= 0 {
		v, (*s)[last] = (*s)[last], v
		*s = (*s)[:last]
	}
	return v
}
