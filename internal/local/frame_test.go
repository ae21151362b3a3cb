package local

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

func sampleFrames() []frame {
	busy := &api.Error{Code: api.ErrBusy, Text: "taken"}
	full := &Request{Program: "restic", Spec: api.Spec{
		Kind: api.All, Name: "a", Set: []string{"b", "c"}, Shared: true, Slots: 3, Try: true,
		TTL: time.Minute, TTLIsDefault: true, ReserveAtOnce: true, Grace: time.Second, Note: "note", Book: true, For: time.Hour,
		Period: 1800000000, Rank: -4, HasRank: true, NoPreempt: true, Value: "value",
	}}
	return []frame{
		{kind: kindHello, version: version, sent: 1},
		{kind: kindFailure, err: busy},
		{kind: kindPing, sent: 2},
		{kind: kindClaim, claim: 1, request: full},
		{kind: kindClaim, claim: 2, request: &Request{Spec: api.Spec{Name: "printer"}}},
		{kind: kindJoin, claim: 3, hold: ids.Hold{Node: 7, Fence: 8}, how: ResumeShared},
		{kind: kindRelease, claim: 4},
		{kind: kindDrop, claim: 5},
		{kind: kindQuery, body: []byte(`{"topic":"status"}`)},
		{kind: kindWatch, body: []byte(`{}`)},
		{kind: kindPong, sent: 3, at: 4, terms: Terms{Node: 9, Lease: time.Second}},
		{kind: kindRenewed, at: 5},
		{kind: kindStalled, claim: 6, reason: "no quorum"},
		{kind: kindGranted, claim: 7, grant: api.Grant{Fence: 1 << 40, Name: "a", Slot: 2, Deadline: 6}},
		{kind: kindRefused, claim: 8, err: busy},
		{kind: kindExtended, claim: 9, at: 7},
		{kind: kindRevoked, claim: 10, err: busy, at: 8},
		{kind: kindWorking},
		{kind: kindResult, body: bytes.Repeat([]byte("x"), 5*smallBuffer)},
	}
}

func TestFramesSurviveAnySplitOfTheStream(t *testing.T) {
	var stream []byte
	for _, f := range sampleFrames() {
		stream = f.append(stream)
	}
	for _, from := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
		in := frameReader{from: from, limit: maxRequest}
		for _, want := range sampleFrames() {
			var got frame
			if err := in.next(&got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
		}
		if err := in.next(new(frame)); !errors.Is(err, io.EOF) {
			t.Errorf("after the last frame: %v", err)
		}
	}
}

// A field added to Spec must be added to the sample, and so to the frame.
func TestTheSampleRequestSetsEveryField(t *testing.T) {
	for field, value := range reflect.ValueOf(sampleFrames()[3].request.Spec).Fields() {
		if value.IsZero() {
			t.Errorf("%s is not set", field.Name)
		}
	}
}

func TestTheLargestValidRequestFits(t *testing.T) {
	text := strings.Repeat("x", api.MaxText)
	r := &Request{Program: text[:api.MaxName], Spec: api.Spec{Note: text, Value: text}}
	for range api.MaxSet {
		r.Set = append(r.Set, text[:api.MaxName])
	}
	if size := len((&frame{kind: kindClaim, request: r}).append(nil)); size > maxRequest {
		t.Errorf("it takes %d bytes, over the limit of %d", size, maxRequest)
	}
}

func TestAnOverlongFrameIsRefusedUnread(t *testing.T) {
	in := frameReader{from: strings.NewReader("\xff\xff\xff\xff"), limit: maxRequest}
	if err := in.next(new(frame)); !errors.Is(err, codec.ErrMalformed) || len(in.buf) > smallBuffer {
		t.Errorf("got %v, with a buffer of %d bytes", err, len(in.buf))
	}
}

func FuzzFrames(f *testing.F) {
	for _, sample := range sampleFrames() {
		f.Add(sample.append(nil))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		in := frameReader{from: bytes.NewReader(stream), limit: maxRequest}
		for {
			var first, second frame
			if in.next(&first) != nil {
				return
			}
			if err := second.decode(first.append(nil)[lengthSize:]); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
