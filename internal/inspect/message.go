package inspect

import (
	"slices"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/locks"
)

type kind uint8

// The kinds of message, with the fields that each uses.
const (
	query       kind = iota // survey; text is a pattern
	answer                  // survey, entries
	subscribe               // stamp gives the sender's epoch
	unsubscribe             //
	granted                 // stamp, entries
	released                // stamp, entries
	missed                  // count
	evict                   // stamp is a token; text says who breaks it
)

type message struct {
	kind    kind
	survey  surveyID
	stamp   ids.Stamp
	count   uint64
	text    string
	entries []locks.Entry
}

func (m *message) append(b []byte) []byte {
	b = codec.AppendUint(b, m.kind)
	b = codec.AppendUint(b, m.survey)
	b = codec.AppendUint(b, m.stamp)
	b = codec.AppendUint(b, m.count)
	b = codec.AppendText(b, m.text)
	b = codec.AppendLen(b, len(m.entries))
	for i := range m.entries {
		b = appendEntry(b, &m.entries[i])
	}
	return b
}

func readMessage(r *codec.Reader) message {
	m := message{
		kind:   r.Uint[kind](),
		survey: r.Uint[surveyID](),
		stamp:  r.Uint[ids.Stamp](),
		count:  r.Uint[uint64](),
		text:   r.Text(),
	}
	n := r.Len()
	m.entries = slices.Grow(m.entries, min(n, api.MaxClaims))
	for ; n > 0 && r.Err() == nil; n-- {
		m.entries = append(m.entries, readEntry(r))
	}
	return m
}

func appendEntry(b []byte, e *locks.Entry) []byte {
	b = codec.AppendText(b, e.Name)
	b = codec.AppendBool(b, e.Election)
	b = codec.AppendUint(b, e.Mode)
	b = codec.AppendInt(b, e.Slot)
	b = codec.AppendID(b, e.Hold.Node)
	b = codec.AppendUint(b, e.Hold.Fence)
	b = codec.AppendText(b, e.Machine)
	b = codec.AppendUint(b, e.Arrival)
	b = codec.AppendInt(b, e.Age)
	b = codec.AppendText(b, e.Owner.User)
	b = codec.AppendInt(b, e.Owner.PID)
	b = codec.AppendText(b, e.Owner.Program)
	b = codec.AppendText(b, e.Note)
	b = codec.AppendInt(b, e.Rank)
	b = codec.AppendText(b, e.Value)
	return codec.AppendBool(b, e.Booking)
}

func readEntry(r *codec.Reader) locks.Entry {
	return locks.Entry{
		Name:     r.Text(),
		Election: r.Bool(),
		Mode:     r.Uint[ids.Mode](),
		Slot:     r.Int[int](),
		Hold:     ids.Hold{Node: r.ID[ids.Node](), Fence: r.Uint[ids.Stamp]()},
		Machine:  r.Text(),
		Arrival:  r.Uint[ids.Stamp](),
		Age:      r.Int[time.Duration](),
		Owner:    api.Caller{User: r.Text(), PID: r.Int[int](), Program: r.Text()},
		Note:     r.Text(),
		Rank:     r.Int[ids.Rank](),
		Value:    r.Text(),
		Booking:  r.Bool(),
	}
}
