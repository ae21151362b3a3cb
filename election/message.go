package election

import (
	"fmt"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

// Kind is the type of a Message.
type Kind uint8

// The kinds of message. Their values are sent, so they never change.
const (
	// KindElection asks whether anyone beats the sender.
	KindElection Kind = iota + 1
	// KindAnswer says that the sender does.
	KindAnswer
	// KindPass says that the sender does not, so that nobody waits for it.
	KindPass
	// KindCoordinator says that the sender has won.
	KindCoordinator
	// KindResign takes back the sender's COORDINATOR and its answers.
	KindResign
)

var kindNames = [...]string{
	KindElection:    "ELECTION",
	KindAnswer:      "ANSWER",
	KindPass:        "PASS",
	KindCoordinator: "COORDINATOR",
	KindResign:      "RESIGN",
}

func (k Kind) known() bool { return k > 0 && int(k) < len(kindNames) }

func (k Kind) hasRound() bool { return k == KindElection || k == KindAnswer || k == KindPass }

func (k Kind) hasCandidate() bool { return k == KindElection || k == KindCoordinator }

// String is the kind's textbook name.
func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// Round tells apart the elections that one member holds in one view.
type Round uint64

// Message is what members send each other about one election.
type Message struct {
	Name string
	// Round ties an ANSWER or a PASS to its ELECTION.
	Round Round
	// Candidate is the sender of an ELECTION or a COORDINATOR.
	Candidate Candidate
	Kind      Kind
	// Leading is set in the COORDINATOR of a winner that has the hold.
	Leading bool
}

// Append encodes m.
func (m Message) Append(b []byte) []byte {
	b = codec.AppendText(codec.AppendUint(b, m.Kind), m.Name)
	if m.Kind.hasRound() {
		b = codec.AppendUint(b, m.Round)
	}
	if m.Kind.hasCandidate() {
		b = codec.AppendInt(b, m.Candidate.Rank)
		b = codec.AppendID(b, m.Candidate.Node)
		b = codec.AppendBool(b, m.Candidate.NoPreempt)
	}
	if m.Kind == KindCoordinator {
		b = codec.AppendBool(b, m.Leading)
	}
	return b
}

// ReadMessage decodes what Append wrote. The caller checks r for failure.
func ReadMessage(r *codec.Reader) Message {
	m := Message{Kind: r.Uint[Kind](), Name: r.Text()}
	if !m.Kind.known() {
		r.Fail()
		return Message{}
	}
	if m.Kind.hasRound() {
		m.Round = r.Uint[Round]()
	}
	if m.Kind.hasCandidate() {
		m.Candidate = Candidate{Rank: r.Int[ids.Rank](), Node: r.ID[ids.Node](), NoPreempt: r.Bool()}
	}
	if m.Kind == KindCoordinator {
		m.Leading = r.Bool()
	}
	return m
}

// Detail describes, for people, what the message carries besides its kind and name.
func (m Message) Detail() string {
	if !m.Kind.hasCandidate() {
		return ""
	}
	detail := fmt.Sprintf("rank=%d", m.Candidate.Rank)
	if m.Candidate.NoPreempt {
		detail += " no-preempt"
	}
	if m.Leading {
		detail += " leading"
	}
	return detail
}
