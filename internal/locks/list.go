package locks

import "iter"

// link threads a value onto one list without allocating.
type link[T any] struct {
	prev, next *link[T]
	value      *T
}

// list is a doubly linked list whose zero value is empty.
type list[T any] struct{ head, tail *link[T] }

func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.value
}

// insert puts n before at, or last if at is nil.
func (l *list[T]) insert(n, at *link[T]) {
	n.next = at
	if at == nil {
		n.prev, l.tail = l.tail, n
	} else {
		n.prev, at.prev = at.prev, n
	}
	if n.prev == nil {
		l.head = n
	} else {
		n.prev.next = n
	}
}

func (l *list[T]) remove(n *link[T]) {
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.prev, n.next = nil, nil
}

// all visits the values in order. The visitor may remove the current one, but no other.
func (l *list[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for n := l.head; n != nil; {
			next := n.next
			if !yield(n.value) {
				return
			}
			n = next
		}
	}
}
