package election

import (
	"testing"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/internal/fifonet"
	"github.com/peer/peer/mutex"
)

func samples() []Message {
	return []Message{
		{Kind: KindElection, Name: "a", Round: 1, Candidate: Candidate{Rank: -7, Node: 1 << 63, NoPreempt: true}},
		{Kind: KindAnswer, Name: "a", Round: 300},
		{Kind: KindPass, Name: "a", Round: 1},
		{Kind: KindCoordinator, Name: "a", Candidate: Candidate{Rank: 1 << 30, Node: 5}, Leading: true},
		{Kind: KindResign, Name: "\x00\xff"},
	}
}

func decode(b []byte) (Message, error) {
	r := codec.NewReader(b)
	m := ReadMessage(&r)
	return m, r.Done()
}

func TestMessagesSurviveEncoding(t *testing.T) {
	for _, want := range samples() {
		b := want.Append(nil)
		if got, err := decode(b); err != nil || got != want {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
		for cut := range b {
			if _, err := decode(b[:cut]); err == nil {
				t.Errorf("%s was accepted with %d of its %d bytes", want.Kind, cut, len(b))
			}
		}
	}
	if m, err := decode([]byte{99, 1, 'a'}); err == nil {
		t.Errorf("accepted %s", m.Kind)
	}
}

func FuzzReadMessage(f *testing.F) {
	for _, m := range samples() {
		f.Add(m.Append(nil))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		m, err := decode(b)
		if err != nil {
			return
		}
		if again, err := decode(m.Append(nil)); err != nil || again != m {
			t.Errorf("%s %s came back as %+v, %v", m.Kind, m.Detail(), again, err)
		}
		bully := New(mutex.Group{Self: 1, Members: fifonet.Members(2)}, timeout, &silentHost{})
		bully.Stand(1, m.Name, Candidate{}, false)
		bully.Receive(1, 2, m)
	})
}
