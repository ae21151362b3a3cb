package roster

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/ids"
)

// This file lays out the state and the log's entries, for the disk and the network alike.

func (s *state) code(c *coder) {
	codeID(c, &s.Cluster)
	codeUint(c, &s.Version)
	codeUint(c, &s.term)
	codeUint(c, &s.Epoch)
	codeInt(c, &s.clock)
	codeInt(c, &s.closedUntil)
	codeUint(c, &s.lastMember)
	codeUint(c, &s.lastSeat)
	s.seats.code(c)
	codeList(c, &s.forgotten, codeUint)
	codeList(c, &s.Policies, codePolicy)
	codeList(c, &s.Members, func(c *coder, m *Member) {
		codeMember(c, m)
		done := s.receipts[m.ID]
		codeUint(c, &done.Batch)
		codeList(c, &done.Failures, codeFailure)
		s.receipts[m.ID] = done
	})
	c.require(s.Version > 0)

	marks, holds := s.marks(), sortedHolds(s.Reservations)
	codeList(c, &marks, codeMark)
	codeList(c, &holds, func(c *coder, id *ids.Hold) {
		if !c.reading {
			codeReservation(c, s.Reservations[*id])
			return
		}
		var r Reservation
		codeReservation(c, &r)
		s.put(r)
	})
	if c.reading {
		for _, mark := range marks {
			s.Periods[mark.Name] = mark.Period
		}
		s.listVoters()
	}
}

func decodeState(b []byte) (*state, error) {
	s := newState(0)
	return s, decode(b, s)
}

func (ch *change) code(c *coder) {
	codeInt(c, &ch.Stamp)
	codeList(c, &ch.Gone, func(c *coder, d *departure) { codeUint(c, &d.Member); codeInt(c, &d.Age) })
	codeList(c, &ch.Joined, codeMember)
	codeList(c, &ch.Batches, func(c *coder, b *batch) { b.code(c) })
}

func (b *batch) code(c *coder) {
	codeUint(c, &b.Member)
	codeUint(c, &b.Number)
	codeList(c, &b.Commands, codeBytes)
}

func (s *seating) code(c *coder) {
	codeList(c, (*[]seat)(s), func(c *coder, seat *seat) {
		codeUint(c, &seat.ID)
		codeUint(c, &seat.Role)
		codeID(c, &seat.Node)
		codeID(c, &seat.Session)
		codeText(c, &seat.Name)
		codeInt(c, &seat.Rank)
		c.require(seat.ID != 0 && seat.Role <= outgoing)
	})
	c.require(len(*s) > 0)
}

// logEntry codes a Raft entry.
type logEntry struct{ *pb.Entry }

func (e *logEntry) code(c *coder) {
	index, term, kind, data := e.GetIndex(), e.GetTerm(), e.GetType(), e.GetData()
	codeUint(c, &index)
	codeUint(c, &term)
	codeInt(c, &kind)
	codeBytes(c, &data)
	if c.reading {
		e.Entry = &pb.Entry{Index: &index, Term: &term, Type: &kind, Data: data}
	}
}

func codeMember(c *coder, m *Member) {
	codeUint(c, &m.ID)
	codeID(c, &m.Node)
	codeID(c, &m.Session)
	codeText(c, &m.Name)
	codeInt(c, &m.Rank)
	codeInt(c, &m.Lease)
	c.require(m.Lease >= MinLease && m.Lease <= MaxLease && len(m.Name) <= api.MaxName)
}

func codeFailure(c *coder, f *failure) {
	codeUint(c, &f.Position)
	codeUint(c, &f.Code)
	codeText(c, &f.Text)
}

func codePolicy(c *coder, p *api.Policy) {
	codeText(c, &p.Pattern)
	codeUint(c, &p.Algorithm)
	c.require(p.Algorithm < ids.Algorithms)
}

func codeMark(c *coder, m *Mark) {
	codeText(c, &m.Name)
	codeInt(c, &m.Period)
}

func codeHold(c *coder, id *ids.Hold) {
	codeID(c, &id.Node)
	codeUint(c, &id.Fence)
}

func codeReservation(c *coder, r *Reservation) {
	codeHold(c, &r.ID)
	codeUint(c, &r.Member)
	codeText(c, &r.Machine)
	codeList(c, &r.Keys, func(c *coder, h *Held) { codeText(c, &h.Key); codeUint(c, &h.Mode) })
	codeInt(c, &r.TTL)
	codeBool(c, &r.Booking)
	codeInt(c, &r.Since)
	codeInt(c, &r.Until)
	codeUint(c, &r.Owner.UID)
	codeText(c, &r.Owner.User)
	codeInt(c, &r.Owner.PID)
	codeText(c, &r.Owner.Program)
	codeBool(c, &r.Owner.Admin)
	codeText(c, &r.Note)
	codeText(c, &r.Value)
	codeInt(c, &r.Rank)
	codeBool(c, &r.NoPreempt)
	codeText(c, &r.BrokenBy)
}
