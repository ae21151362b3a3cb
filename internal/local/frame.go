package local

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

const (
	// version is that of the socket protocol. The layouts of the hello and
	// failure frames never change, so that any two versions can explain themselves.
	version = 1

	lengthSize = 4
	// maxRequest fits a claim on the longest list of the longest names.
	maxRequest = 128 << 10
	// maxReply fits a listing of as many claims as a peer takes.
	maxReply = 1 << 30
)

// kind is a frame's type. A frame is its length, its kind, a claim's number
// (0 if it is about no claim), and the fields noted here.
type kind uint8

const (
	kindHello   kind = iota + 1 // version, sent
	kindFailure                 // err: the peer has nothing more to say on this connection

	// From the client.
	kindPing    // sent
	kindClaim   // request
	kindJoin    // hold, how
	kindRelease //
	kindDrop    //
	kindQuery   // body
	kindWatch   // body

	// From the peer.
	kindPong     // sent, at, terms: answers a hello or a ping
	kindRenewed  // at
	kindStalled  // reason
	kindGranted  // grant
	kindRefused  // err
	kindExtended // at
	kindRevoked  // err, at
	kindWorking  // the answer to a query is still to come
	kindResult   // body: an Answer, or one Event of a watch
)

// claimID numbers the claims of one connection, from 1.
type claimID uint64

// frame is any frame, decoded.
type frame struct {
	kind    kind
	claim   claimID
	version uint32
	sent    clock.Instant // on the client's clock
	at      clock.Instant // on the peer's clock
	terms   Terms
	request *Request // decode fills in the one that it finds here
	hold    ids.Hold
	how     Joining
	grant   api.Grant
	reason  string
	err     error
	body    []byte // aliases the input
}

func (f *frame) append(b []byte) []byte {
	start := len(b)
	b = append(b, 0, 0, 0, 0, byte(f.kind))
	b = codec.AppendUint(b, f.claim)
	switch f.kind {
	case kindHello:
		b = codec.AppendInt(codec.AppendUint(b, f.version), f.sent)
	case kindFailure, kindRefused:
		b = appendError(b, f.err)
	case kindPing:
		b = codec.AppendInt(b, f.sent)
	case kindClaim:
		b = appendRequest(b, f.request)
	case kindJoin:
		b = codec.AppendUint(codec.AppendUint(codec.AppendID(b, f.hold.Node), f.hold.Fence), f.how)
	case kindQuery, kindWatch, kindResult:
		b = append(b, f.body...)
	case kindPong:
		b = codec.AppendInt(codec.AppendInt(b, f.sent), f.at)
		b = codec.AppendInt(codec.AppendID(b, f.terms.Node), f.terms.Lease)
	case kindRenewed, kindExtended:
		b = codec.AppendInt(b, f.at)
	case kindStalled:
		b = codec.AppendText(b, f.reason)
	case kindGranted:
		b = codec.AppendText(codec.AppendUint(b, f.grant.Fence), f.grant.Name)
		b = codec.AppendInt(codec.AppendInt(b, f.grant.Slot), f.grant.Deadline)
	case kindRevoked:
		b = codec.AppendInt(appendError(b, f.err), f.at)
	case kindRelease, kindDrop, kindWorking:
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-lengthSize))
	return b
}

// decode reads a frame without its length. It sets only the fields of that kind.
func (f *frame) decode(b []byte) error {
	r := codec.NewReader(b)
	f.kind, f.claim = r.Uint[kind](), r.Uint[claimID]()
	switch f.kind {
	case kindHello:
		f.version, f.sent = r.Uint[uint32](), r.Int[clock.Instant]()
	case kindFailure, kindRefused:
		f.err = readError(&r)
	case kindPing:
		f.sent = r.Int[clock.Instant]()
	case kindClaim:
		if f.request == nil {
			f.request = new(Request)
		}
		readRequest(&r, f.request)
	case kindJoin:
		f.hold = ids.Hold{Node: r.ID[ids.Node](), Fence: r.Uint[ids.Stamp]()}
		if f.how = r.Uint[Joining](); f.how > ResumeShared {
			r.Fail()
		}
	case kindQuery, kindWatch, kindResult:
		f.body = r.Take(len(r.Rest()))
	case kindPong:
		f.sent, f.at = r.Int[clock.Instant](), r.Int[clock.Instant]()
		f.terms = Terms{Node: r.ID[ids.Node](), Lease: r.Int[time.Duration]()}
	case kindRenewed, kindExtended:
		f.at = r.Int[clock.Instant]()
	case kindStalled:
		f.reason = r.Text()
	case kindGranted:
		f.grant = api.Grant{
			Fence: r.Uint[ids.Stamp](), Name: r.Text(),
			Slot: r.Int[int](), Deadline: r.Int[clock.Instant](),
		}
	case kindRevoked:
		f.err, f.at = readError(&r), r.Int[clock.Instant]()
	case kindRelease, kindDrop, kindWorking:
	default:
		r.Fail()
	}
	return r.Done()
}

func appendError(b []byte, err error) []byte {
	code, ok := errors.AsType[api.Code](err)
	if !ok {
		code = api.ErrRefused
	}
	return codec.AppendText(codec.AppendUint(b, code), err.Error())
}

func readError(r *codec.Reader) error {
	return &api.Error{Code: r.Uint[api.Code](), Text: r.Text()}
}

// switches lists a request's flags, lowest bit first.
func switches(r *Request) [7]*bool {
	return [...]*bool{&r.Shared, &r.Try, &r.TTLIsDefault, &r.Book, &r.HasRank, &r.NoPreempt, &r.ReserveAtOnce}
}

func appendRequest(b []byte, r *Request) []byte {
	var flags uint8
	for bit, on := range switches(r) {
		if *on {
			flags |= 1 << bit
		}
	}
	b = codec.AppendUint(codec.AppendUint(b, r.Kind), flags)
	b = codec.AppendLen(codec.AppendText(b, r.Name), len(r.Set))
	for _, name := range r.Set {
		b = codec.AppendText(b, name)
	}
	b = codec.AppendInt(codec.AppendInt(codec.AppendInt(b, r.Slots), r.Period), r.Rank)
	b = codec.AppendInt(codec.AppendInt(codec.AppendInt(b, r.TTL), r.Grace), r.For)
	return codec.AppendText(codec.AppendText(codec.AppendText(b, r.Note), r.Value), r.Program)
}

func readRequest(in *codec.Reader, r *Request) {
	r.Kind = in.Uint[api.Kind]()
	flags := in.Uint[uint8]()
	for bit, on := range switches(r) {
		*on = flags&(1<<bit) != 0
	}
	r.Name, r.Set = in.Text(), nil
	for range in.Len() {
		r.Set = append(r.Set, in.Text())
	}
	r.Slots, r.Period, r.Rank = in.Int[int](), in.Int[api.Period](), in.Int[ids.Rank]()
	r.TTL, r.Grace, r.For = in.Int[time.Duration](), in.Int[time.Duration](), in.Int[time.Duration]()
	r.Note, r.Value, r.Program = in.Text(), in.Text(), in.Text()
}
