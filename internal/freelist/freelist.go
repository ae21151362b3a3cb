// Package freelist recycles values within one state machine. Unlike sync.Pool
// it is deterministic, and keeps its values through garbage collections.
package freelist

// limit is how many spare values a list keeps.
const limit = 256

// List holds spare values. The zero value is ready to use. It is not safe for concurrent use.
type List[T any] struct{ spare []*T }

// Get returns a value as it was given to Put, or a new one.
func (l *List[T]) Get() *T {
	last := len(l.spare) - 1
	if last < 0 {
		return new(T)
	}
	v := l.spare[last]
	l.spare[last] = nil
	l.spare = l.spare[:last]
	return v
}

// Put takes back a value that is no longer used.
func (l *List[T]) Put(v *T) {
	if len(l.spare) < limit {
		l.spare = append(l.spare, v)
	}
}
