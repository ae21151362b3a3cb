package roster

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// maxReservedSize keeps a whole state within one reliable message.
const maxReservedSize = 40 << 20

func (r *Reservation) size() int {
	n := 64 + len(r.Machine) + len(r.Owner.User) + len(r.Owner.Program) + len(r.Note) + len(r.Value)
	for _, held := range r.Keys {
		n += len(held.Key) + 4
	}
	return n
}

// put adds or replaces a reservation.
func (s *state) put(r Reservation) {
	if s.Reservations[r.ID] == nil {
		s.reservedSize += r.size()
	}
	s.Reservations[r.ID] = &r
	s.touch(r.ID)
	if r.Until == 0 {
		return
	}
	heap.Push(&s.expiries, &r)
	if len(s.expiries) > 2*len(s.Reservations)+64 {
		s.expiries = nil
		for _, live := range s.Reservations {
			if live.Until != 0 {
				s.expiries = append(s.expiries, live)
			}
		}
		heap.Init(&s.expiries)
	}
}

func (s *state) drop(r *Reservation) {
	s.reservedSize -= r.size()
	delete(s.Reservations, r.ID)
	s.touch(r.ID)
}

func (s *state) touch(id ids.Hold) {
	if len(s.touched) >= MaxReservations {
		s.touched = nil
	}
	if s.touched != nil {
		s.touched[id] = struct{}{}
	}
}

// nextExpiry is the reservation that ends first, or nil if none is timed.
func (s *state) nextExpiry() *Reservation {
	for len(s.expiries) > 0 {
		if r := s.expiries[0]; s.Reservations[r.ID] == r {
			return r
		}
		heap.Pop(&s.expiries)
	}
	return nil
}

func (s *state) expire() {
	for r := s.nextExpiry(); r != nil && r.Until <= s.clock; r = s.nextExpiry() {
		s.drop(r)
	}
}

// orphan starts the ttl of departed members' reservations, from their last renewals.
func (s *state) orphan(renewed map[ids.Member]time.Duration) {
	if len(renewed) == 0 {
		return
	}
	for _, r := range s.Reservations {
		if at, gone := renewed[r.Member]; gone && !r.Booking {
			orphan := *r
			orphan.Until = max(at+r.TTL, 1)
			s.put(orphan)
		}
	}
}

func (c Reserve) apply(s *state, by Member) error {
	r := c.Reservation
	if err := api.CheckBookingLength(c.For); err != nil {
		return err
	}
	switch old := s.Reservations[r.ID]; {
	case old != nil:
		return api.Errorf(api.ErrRefused, "the hold with token %d is reserved already: reclaim it instead", r.ID.Fence)
	case r.TTL < 0 || r.TTL > api.MaxTTL:
		return api.Errorf(api.ErrInvalid, "a ttl of %v is out of range: give at most %v", r.TTL, api.MaxTTL)
	case len(s.Reservations) >= MaxReservations || s.reservedSize+r.size() > maxReservedSize:
		return api.Errorf(api.ErrLimit, "the cluster has no room beyond its %d bookings and holds with a ttl: release some", len(s.Reservations))
	}
	r.Member, r.Since, r.Until, r.BrokenBy = by.ID, s.clock, 0, ""
	if r.Booking && c.For > 0 {
		r.Until = s.clock + c.For
	}
	s.put(r)
	return nil
}

func errNotReserved(id ids.Hold) error {
	return api.Errorf(api.ErrNotHeld, "the hold with token %d has ended: `peer locks` shows who holds what", id.Fence)
}

func errBroken(r *Reservation) error {
	return api.Errorf(api.ErrBroken, "the hold was broken by %s", r.BrokenBy)
}

func (c Unreserve) apply(s *state, _ Member) error {
	if r := s.Reservations[c.ID]; r != nil {
		s.drop(r)
	}
	return nil
}

func (c Extend) apply(s *state, _ Member) error {
	if err := api.CheckBookingLength(c.For); err != nil {
		return err
	}
	r := s.Reservations[c.ID]
	switch {
	case r == nil || !r.Booking:
		return errNotReserved(c.ID)
	case r.BrokenBy != "":
		return errBroken(r)
	}
	longer := *r
	longer.Until = 0
	if c.For > 0 && r.Until != 0 {
		longer.Until = max(r.Until, s.clock+c.For)
	}
	s.put(longer)
	return nil
}

func (c Break) apply(s *state, by Member) error {
	r := s.Reservations[c.ID]
	if r == nil {
		return errNotReserved(c.ID)
	}
	broken := *r
	broken.BrokenBy = cmp.Or(r.BrokenBy, c.By[:min(len(c.By), api.MaxText)], by.Name, "an operator")
	s.put(broken)
	return nil
}

func (c Reclaim) apply(s *state, by Member) error {
	refusal := api.Errorf(api.ErrLost, "the hold's ttl ran out while this machine was away: take the lock again")
	reclaimed := false
	for _, id := range c.IDs {
		r := s.Reservations[id]
		// A node has one member at a time, so the old one has left the view.
		switch {
		case r == nil || r.Booking || id.Node != by.Node:
		case r.BrokenBy != "":
			refusal = errBroken(r)
		default:
			mine := *r
			mine.Member, mine.Until = by.ID, 0
			s.put(mine)
			reclaimed = true
		}
	}
	if !reclaimed {
		return refusal
	}
	s.Epoch++
	return nil
}

// expiries is a heap by Until. Items that have been replaced or dropped linger in it.
type expiries []*Reservation

func (h *expiries) Len() int           { return len(*h) }
func (h *expiries) Less(i, j int) bool { return (*h)[i].Until < (*h)[j].Until }
func (h *expiries) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *expiries) Push(r any) {
	*h = append(*h, r.(*Reservation)) //nolint:forcetypeassert // Only put pushes.
}

func (h *expiries) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return r
}
