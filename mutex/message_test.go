package mutex

import (
	"testing"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/ids"
)

const sampleClock = ids.Stamp(7*ids.TicksPerEpoch + 1000)

func samples() []Message {
	return []Message{
		{Kind: KindRequest, Name: "printer", Ticket: 1, Time: sampleClock, Mode: ids.Exclusive},
		{Kind: KindRequest, Name: "printer", Ticket: 300, Time: 5, Mode: ids.SlotsMode(200), Try: true},
		{Kind: KindRequest, Name: "ahead", Time: sampleClock + 1, Mode: ids.Shared},
		{Kind: KindOK, Name: "a", Ticket: 2, Mode: ids.Shared},
		{Kind: KindDeny, Name: "a", Ticket: 3},
		{Kind: KindCancel, Name: "a", Ticket: 4},
		{Kind: KindGrant, Name: "a", Ticket: 5},
		{Kind: KindRelease, Name: "a", Ticket: 1 << 63},
		{Kind: KindResume, Name: "a", Ticket: 7, Mode: ids.SlotsMode(1)},
		{Kind: KindToken, Name: "a"},
		{Kind: KindToken, Name: "a", Token: Token{Holds: Holds{ids.Shared, 10_000}, Next: 4, NextMode: ids.Exclusive, Again: true}},
		{Kind: KindWant, Name: "\x00\xff"},
		{Kind: KindProbe, Name: "a", Ticket: 8, Origin: 1000},
	}
}

func decode(b []byte) (Message, error) {
	r := codec.NewReader(b)
	m := ReadMessage(&r, sampleClock)
	return m, r.Done()
}

func TestMessagesSurviveEncoding(t *testing.T) {
	for _, want := range samples() {
		b := want.Append(nil, sampleClock)
		if got, err := decode(b); err != nil || got != want {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
		for cut := range b {
			if _, err := decode(b[:cut]); err == nil {
				t.Errorf("%s was accepted with %d of its %d bytes", want.Kind, cut, len(b))
			}
		}
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	for name, b := range map[string][]byte{
		"no kind":            {0, 1, 'a'},
		"unknown kind":       {15, 1, 'a'},
		"no mode":            {byte(KindOK), 1, 'a', 1, 0},
		"two modes":          {byte(KindOK) | bitExclusive | bitShared, 1, 'a', 1},
		"another kind's bit": {byte(KindWant) | bitTry, 1, 'a'},
	} {
		if m, err := decode(b); err == nil {
			t.Errorf("%s: accepted as %+v", name, m)
		}
	}
}

func TestRequestIsCompact(t *testing.T) {
	for _, test := range []struct {
		ticket Ticket
		age    ids.Stamp
		want   int
	}{
		{1, 0, 12},
		{1<<35 - 1, 1<<28 - 1, 19},
		{1<<21 - 1, 6 * ids.TicksPerEpoch, 19},
	} {
		m := Message{Kind: KindRequest, Name: "8 bytes.", Ticket: test.ticket, Time: sampleClock - test.age, Mode: ids.Exclusive, Try: true}
		if got := len(m.Append(nil, sampleClock)); got != test.want {
			t.Errorf("%s takes %d bytes, want %d", m.Detail(), got, test.want)
		}
	}
}

func FuzzReadMessage(f *testing.F) {
	for _, m := range samples() {
		f.Add(m.Append(nil, sampleClock))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		m, err := decode(b)
		if err != nil {
			return
		}
		if again, err := decode(m.Append(nil, sampleClock)); err != nil || again != m {
			t.Errorf("%s %s came back as %+v, %v", m.Kind, m.Detail(), again, err)
		}
	})
}
