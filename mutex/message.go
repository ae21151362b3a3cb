package mutex

import (
	"fmt"
	"strings"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// Kind is the type of a Message.
type Kind uint8

// The kinds of message. Their values are sent, so they never change.
const (
	// KindRequest asks for a name (broadcast, central).
	KindRequest Kind = iota + 1
	// KindOK gives a permission (broadcast).
	KindOK
	// KindDeny ends a try (all).
	KindDeny
	// KindCancel withdraws a request that was not answered (broadcast).
	KindCancel
	// KindGrant gives a hold (central).
	KindGrant
	// KindRelease ends a hold or a request (central).
	KindRelease
	// KindResume reports a hold from an earlier view (central, ring).
	KindResume
	// KindToken passes a name's token to the successor (ring).
	KindToken
	// KindWant asks a name's home to send its token round (ring).
	KindWant
	// KindProbe follows the token on behalf of a try (ring).
	KindProbe
)

// fields is the set of Message fields that a kind carries besides Name.
type fields uint8

const (
	hasTicket fields = 1 << iota
	hasMode
	hasTime // and Try
	hasOrigin
	hasToken
)

var kinds = [...]struct {
	name   string
	fields fields
}{
	KindRequest: {"REQUEST", hasTicket | hasMode | hasTime},
	KindOK:      {"OK", hasTicket | hasMode},
	KindDeny:    {"DENY", hasTicket},
	KindCancel:  {"CANCEL", hasTicket},
	KindGrant:   {"GRANT", hasTicket},
	KindRelease: {"RELEASE", hasTicket},
	KindResume:  {"RESUME", hasTicket | hasMode},
	KindToken:   {"TOKEN", hasToken},
	KindWant:    {"WANT", 0},
	KindProbe:   {"PROBE", hasTicket | hasOrigin},
}

func (k Kind) known() bool { return k > 0 && int(k) < len(kinds) }

func (k Kind) carries(f fields) bool { return k.known() && kinds[k].fields&f != 0 }

// String is the kind's textbook name.
func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return kinds[k].name
}

// Message is what members send each other under any of the algorithms.
type Message struct {
	Name string
	// Ticket names the request or hold that the message is about.
	Ticket Ticket
	// Time and Try are those of a REQUEST.
	Time ids.Stamp
	// Token is the content of a TOKEN.
	Token Token
	// Origin is the member whose try a PROBE serves.
	Origin ids.Member
	// Mode belongs to a REQUEST, OK or RESUME.
	Mode ids.Mode
	Kind Kind
	Try  bool
}

// Token is what a name's token carries round the ring.
type Token struct {
	// Holds are those that let the token move on: shared ones, and survivors.
	Holds Holds
	// Next, if not zero, is a member that waits in NextMode for Holds to end.
	// Nothing that conflicts with it may enter first.
	Next     ids.Member
	NextMode ids.Mode
	// Again tells the home to send the token round once more.
	Again bool
}

// The first byte of a message holds its kind and its commonest values.
const (
	kindMask     = 0x0f
	bitExclusive = 0x10
	bitShared    = 0x20
	bitTry       = 0x40
	bitAgain     = 0x80
)

func (m Message) head() byte {
	head := byte(m.Kind)
	switch m.Mode {
	case ids.Exclusive:
		head |= bitExclusive
	case ids.Shared:
		head |= bitShared
	}
	if m.Try {
		head |= bitTry
	}
	if m.Token.Again {
		head |= bitAgain
	}
	return head
}

// Append encodes m. Time goes as its distance from clock, the sender's Lamport
// clock, which the caller carries to ReadMessage.
func (m Message) Append(b []byte, clock ids.Stamp) []byte {
	b = codec.AppendText(append(b, m.head()), m.Name)
	if m.Kind.carries(hasTicket) {
		b = codec.AppendUint(b, m.Ticket)
	}
	if m.Kind.carries(hasMode) && m.Mode.Slots() > 0 {
		b = codec.AppendUint(b, m.Mode)
	}
	if m.Kind.carries(hasTime) {
		b = codec.AppendUint(b, clock-m.Time)
	}
	if m.Kind.carries(hasOrigin) {
		b = codec.AppendUint(b, m.Origin)
	}
	if m.Kind.carries(hasToken) {
		if b = codec.AppendUint(b, m.Token.Holds.Count); m.Token.Holds.Count > 0 {
			b = codec.AppendUint(b, m.Token.Holds.Mode)
		}
		if b = codec.AppendUint(b, m.Token.Next); m.Token.Next != 0 {
			b = codec.AppendUint(b, m.Token.NextMode)
		}
	}
	return b
}

// ReadMessage decodes what Append wrote. The caller checks r for failure.
func ReadMessage(r *codec.Reader, clock ids.Stamp) Message {
	first := r.Take(1)
	if first == nil || !Kind(first[0]&kindMask).known() {
		r.Fail()
		return Message{}
	}
	head := first[0]
	m := Message{Kind: Kind(head & kindMask), Name: r.Text()}
	if m.Kind.carries(hasTicket) {
		m.Ticket = r.Uint[Ticket]()
	}
	if m.Kind.carries(hasMode) {
		switch {
		case head&bitExclusive != 0:
			m.Mode = ids.Exclusive
		case head&bitShared != 0:
			m.Mode = ids.Shared
		default:
			m.Mode = readMode(r)
		}
	}
	if m.Kind.carries(hasTime) {
		m.Time, m.Try = clock-r.Uint[ids.Stamp](), head&bitTry != 0
	}
	if m.Kind.carries(hasOrigin) {
		m.Origin = r.Uint[ids.Member]()
	}
	if m.Kind.carries(hasToken) {
		m.Token.Again = head&bitAgain != 0
		if m.Token.Holds.Count = r.Uint[uint32](); m.Token.Holds.Count > 0 {
			m.Token.Holds.Mode = readMode(r)
		}
		if m.Token.Next = r.Uint[ids.Member](); m.Token.Next != 0 {
			m.Token.NextMode = readMode(r)
		}
	}
	if m.head() != head {
		r.Fail()
	}
	return m
}

func readMode(r *codec.Reader) ids.Mode {
	mode := r.Uint[ids.Mode]()
	if mode == 0 {
		r.Fail()
	}
	return mode
}

// Detail describes, for people, what the message carries besides its kind and name.
func (m Message) Detail() string {
	var parts []string
	if m.Kind.carries(hasTicket) {
		parts = append(parts, fmt.Sprintf("#%d", m.Ticket))
	}
	if m.Kind.carries(hasMode) {
		parts = append(parts, describeMode(m.Mode))
	}
	if m.Try {
		parts = append(parts, "try")
	}
	if m.Kind.carries(hasTime) {
		parts = append(parts, fmt.Sprintf("time=%d.%d", m.Time.Epoch(), m.Time.Ticks()))
	}
	if m.Kind.carries(hasOrigin) {
		parts = append(parts, fmt.Sprintf("for=%d", m.Origin))
	}
	if holds := m.Token.Holds; holds.Count > 0 {
		parts = append(parts, fmt.Sprintf("holds=%d(%s)", holds.Count, describeMode(holds.Mode)))
	}
	if m.Token.Next != 0 {
		parts = append(parts, fmt.Sprintf("next=%d(%s)", m.Token.Next, describeMode(m.Token.NextMode)))
	}
	if m.Token.Again {
		parts = append(parts, "again")
	}
	return strings.Join(parts, " ")
}

func describeMode(mode ids.Mode) string {
	switch mode {
	case ids.Exclusive:
		return "exclusive"
	case ids.Shared:
		return "shared"
	default:
		return fmt.Sprintf("%d-slot", mode.Slots())
	}
}
