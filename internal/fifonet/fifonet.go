// Package fifonet is a network for tests of the algorithms: one reliable
// ordered channel for each pair of members, delivered in any order across pairs.
package fifonet

import (
	"math/rand/v2"
	"slices"

	"github.com/peer/peer/internal/ids"
)

// Packet is a message in flight.
type Packet[T any] struct {
	From, To ids.Member
	Body     T
}

// Net holds the messages in flight. The zero value is empty.
type Net[T any] struct{ packets []Packet[T] }

// Send puts a message on its channel.
func (n *Net[T]) Send(from, to ids.Member, body T) {
	n.packets = append(n.packets, Packet[T]{from, to, body})
}

// Quiet reports whether nothing is in flight.
func (n *Net[T]) Quiet() bool { return len(n.packets) == 0 }

// Oldest takes the message that was sent first. The Net must not be quiet.
func (n *Net[T]) Oldest() Packet[T] {
	p := n.packets[0]
	n.packets = n.packets[1:]
	return p
}

// Random takes the first message of some channel. The Net must not be quiet.
func (n *Net[T]) Random(rng *rand.Rand) Packet[T] {
	pick := n.packets[rng.IntN(len(n.packets))]
	p, _ := n.Take(pick.From, pick.To)
	return p
}

// Take takes the first message of one channel, if it has any.
func (n *Net[T]) Take(from, to ids.Member) (Packet[T], bool) {
	i := slices.IndexFunc(n.packets, func(p Packet[T]) bool { return p.From == from && p.To == to })
	if i < 0 {
		return Packet[T]{}, false
	}
	p := n.packets[i]
	n.packets = slices.Delete(n.packets, i, i+1)
	return p, true
}

// Members returns the ids 1 to n.
func Members(n int) []ids.Member {
	members := make([]ids.Member, n)
	for i := range members {
		members[i] = ids.Member(i + 1)
	}
	return members
}
