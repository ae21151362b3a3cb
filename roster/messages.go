package roster

import (
	"time"

	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/ids"
)

// maxDatagram is the largest frame that is sent unreliably.
const maxDatagram = 1000

type messageKind uint8

// The kinds of message. Their values cross the network, so they never change.
const (
	kindHello messageKind = iota + 1
	kindPrepare
	kindVerdict
	kindRaft
	kindResign
	kindForward
	kindForwarded
	kindJoin
	kindRenew
	kindLeave
	kindSubmit
	kindAck
	kindAnswer
	kindUpdate
	kindTwin
)

type message interface {
	coded
	kind() messageKind
	// handle acts on a message that has arrived from a node of the same cluster,
	// or from any node if it is a hello or about founding.
	handle(r *Roster, from route)
}

// route is where a message came from, and the relay if it took one.
type route struct{ session, via ids.Session }

// frame is a message with its sender's cluster.
type frame struct {
	Cluster ids.Cluster
	message
}

func (f *frame) code(c *coder) {
	var kind messageKind
	if !c.reading {
		kind = f.kind()
	}
	codeUint(c, &kind)
	codeID(c, &f.Cluster)
	if c.reading {
		f.message = newMessage(kind)
	}
	c.require(f.message != nil)
	if f.message != nil {
		f.message.code(c)
	}
}

func newMessage(kind messageKind) message {
	switch kind {
	case kindHello:
		return new(hello)
	case kindPrepare:
		return new(prepare)
	case kindVerdict:
		return new(verdict)
	case kindRaft:
		return new(raftMessage)
	case kindResign:
		return new(resign)
	case kindForward:
		return new(forward)
	case kindForwarded:
		return new(forwarded)
	case kindJoin:
		return new(join)
	case kindRenew:
		return new(renew)
	case kindLeave:
		return new(leave)
	case kindSubmit:
		return new(submit)
	case kindAck:
		return new(ack)
	case kindAnswer:
		return new(answer)
	case kindUpdate:
		return new(update)
	case kindTwin:
		return new(twin)
	}
	return nil
}

func (*hello) kind() messageKind       { return kindHello }
func (*prepare) kind() messageKind     { return kindPrepare }
func (*verdict) kind() messageKind     { return kindVerdict }
func (*raftMessage) kind() messageKind { return kindRaft }
func (*resign) kind() messageKind      { return kindResign }
func (*forward) kind() messageKind     { return kindForward }
func (*forwarded) kind() messageKind   { return kindForwarded }
func (*join) kind() messageKind        { return kindJoin }
func (*renew) kind() messageKind       { return kindRenew }
func (*leave) kind() messageKind       { return kindLeave }
func (*submit) kind() messageKind      { return kindSubmit }
func (*ack) kind() messageKind         { return kindAck }
func (*answer) kind() messageKind      { return kindAnswer }
func (*update) kind() messageKind      { return kindUpdate }
func (*twin) kind() messageKind        { return kindTwin }

// hello introduces a node, and is repeated when its cluster changes.
type hello struct {
	Number   uint64 // orders one session's hellos
	Node     ids.Node
	Name     string
	Rank     ids.Rank
	Expect   int
	Age      time.Duration // of the process
	Lineage  lineage       // the sender's cluster, then those it was recovered from
	Serving  bool          // the sender has a lease
	Yielding bool          // the sender hears a rival cluster that outranks its own
	Copy     bool          // the sender knows that it is a twin
	Ask      bool          // for a hello in return
}

func (m *hello) code(c *coder) {
	codeUint(c, &m.Number)
	codeID(c, &m.Node)
	codeText(c, &m.Name)
	codeInt(c, &m.Rank)
	codeInt(c, &m.Expect)
	codeInt(c, &m.Age)
	m.Lineage.code(c)
	codeBool(c, &m.Serving)
	codeBool(c, &m.Yielding)
	codeBool(c, &m.Copy)
	codeBool(c, &m.Ask)
}

// prepare asks an empty node to commit to a founding.
type prepare struct {
	Plan   founding
	Expect int
}

func (m *prepare) code(c *coder) {
	m.Plan.code(c)
	codeInt(c, &m.Expect)
}

// verdict is a node's stand on a founding: from its proposer, a no aborts it.
type verdict struct {
	Cluster ids.Cluster
	Node    ids.Node
	Yes     bool
}

func (m *verdict) code(c *coder) {
	codeID(c, &m.Cluster)
	codeID(c, &m.Node)
	codeBool(c, &m.Yes)
}

// raftMessage carries one message of the Raft library.
type raftMessage struct {
	Node ids.Node
	Age  time.Duration // since the sender last vouched for a leader
	Body []byte
}

func (m *raftMessage) code(c *coder) {
	codeID(c, &m.Node)
	codeInt(c, &m.Age)
	codeBytes(c, &m.Body)
}

// resign tells the voters that their leader has stepped down.
type resign struct {
	Term uint64
}

func (m *resign) code(c *coder) {
	codeUint(c, &m.Term)
}

// forward asks a relay to pass a frame on.
type forward struct {
	To    ids.Session // zero means the leader
	Frame []byte
}

func (m *forward) code(c *coder) {
	codeID(c, &m.To)
	codeBytes(c, &m.Frame)
}

// forwarded is a frame that a relay has passed on.
type forwarded struct {
	From  ids.Session
	Frame []byte
}

func (m *forwarded) code(c *coder) {
	codeID(c, &m.From)
	codeBytes(c, &m.Frame)
}

// join asks for a place in the view.
type join struct {
	Member  Member
	Version uint64 // of the sender's state
}

func (m *join) code(c *coder) {
	codeMember(c, &m.Member)
	codeUint(c, &m.Version)
}

// renew asks for a lease.
type renew struct {
	Member   ids.Member
	Sent     clock.Instant
	Answered clock.Instant // Sent of the last answer that arrived
	Entered  ids.Epoch
	Version  uint64
	Seat     seatID // the one whose log the sender has
	Willing  bool   // to become a voter
}

func (m *renew) code(c *coder) {
	codeUint(c, &m.Member)
	codeInt(c, &m.Sent)
	codeInt(c, &m.Answered)
	codeUint(c, &m.Entered)
	codeUint(c, &m.Version)
	codeUint(c, &m.Seat)
	codeBool(c, &m.Willing)
}

// leave asks to be taken out of the view.
type leave struct {
	Member ids.Member
}

func (m *leave) code(c *coder) {
	codeUint(c, &m.Member)
}

// submit carries commands to the leader.
type submit struct {
	Batch batch
}

func (m *submit) code(c *coder) {
	m.Batch.code(c)
}

// ack tells the leader how far the sender's state has come.
type ack struct {
	Version uint64
}

func (m *ack) code(c *coder) {
	codeUint(c, &m.Version)
}

// answer grants a lease.
type answer struct {
	Term   uint64
	Member ids.Member
	Sent   clock.Instant // the renewal's own
	Held   time.Duration // how long the leader kept the renewal
	Wait   time.Duration // until the next is due
	Clock  time.Duration // the cluster clock
}

func (m *answer) code(c *coder) {
	codeUint(c, &m.Term)
	codeUint(c, &m.Member)
	codeInt(c, &m.Sent)
	codeInt(c, &m.Held)
	codeInt(c, &m.Wait)
	codeInt(c, &m.Clock)
}

// update carries committed entries or a whole state. Empty, it announces the leader.
type update struct {
	Term    uint64
	Entries []logEntry
	State   []byte
}

func (m *update) code(c *coder) {
	codeUint(c, &m.Term)
	codeList(c, &m.Entries, func(c *coder, e *logEntry) { e.code(c) })
	codeBytes(c, &m.State)
}

// twin tells a newcomer that another process runs under its node id.
type twin struct {
	Name string
}

func (m *twin) code(c *coder) {
	codeText(c, &m.Name)
}
