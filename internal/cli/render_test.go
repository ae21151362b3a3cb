package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/doctor"
)

// hostile has an escape sequence, a C1 control, a bidi override, DEL, a line separator and a newline.
const hostile = "a\x1b[2J\u009b\u202e\x7f\u2028\n~"

func mustBeInert(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsAny(text, "\x1b\u009b\u202e\x7f\u2028") || strings.Contains(text, "\n~") {
		t.Errorf("raw control characters in %q", text)
	}
}

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`größe 打印机 "a\b"`: `größe 打印机 "a\b"`,
		hostile:           `a\x1b[2J\u009b\u202e\x7f\u2028\n~`,
		"\xff\x9b\t":      `\xff\x9b\t`,
	} {
		if got := safe(text); got != want {
			t.Errorf("safe(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestNoRendererPassesControlCharacters(t *testing.T) {
	party := peer.Party{Machine: hostile, User: hostile, Program: hostile, PID: 1, Note: hostile, Value: hostile}
	locks := []peer.Lock{{Name: hostile, Holders: []peer.Party{party}, Waiters: []peer.Party{party}}}
	listing := &peer.Listing{Locks: locks, Elections: locks, Unanswered: []string{hostile}}
	status := &peer.Status{Name: hostile, Ready: true, Members: []peer.Member{{Name: hostile, Voter: true}}, Warnings: []string{hostile}}
	for _, text := range []string{
		listingText(listing), statusText(status), leaderText(&party), policiesText([]peer.Policy{{Pattern: hostile}}),
		eventText(&peer.Event{Status: status, Listing: listing}),
		eventText(&peer.Event{Name: hostile, Party: &party}),
		eventText(&peer.Event{Message: &peer.Message{From: hostile, Name: hostile}}),
	} {
		mustContain(t, text, `a\x1b[2J`)
		mustBeInert(t, text)
	}
	var out strings.Builder
	if err := printJSON(&out, party); err != nil {
		t.Fatal(err)
	}
	mustBeInert(t, out.String())
	if got := decode[peer.Party](t, out.String()); got.Note != hostile {
		t.Errorf("JSON changed the note to %q", got.Note)
	}
}

func TestListingText(t *testing.T) {
	got := listingText(&peer.Listing{
		Locks: []peer.Lock{{
			Name: "board", Mode: "slots", Slots: 2, Algorithm: peer.Ring,
			Holders: []peer.Party{{Machine: "a", User: "ann", Mode: "slots", Booking: true, Fence: 7, Slot: new(1), Age: 3700, Left: new(peer.Seconds(90)), Note: "v2"}},
			Waiters: []peer.Party{{Machine: "b", User: "bo", Mode: "exclusive", Program: "make", PID: 9, Age: 0.25, Up: true}},
		}},
		Elections: []peer.Lock{{Name: "db", Holders: []peer.Party{{Machine: "c", Fence: 8, Age: 5, Rank: new(peer.Rank(3)), Value: "x", Up: true}}}},
	})
	want := `NAME   MODE       ALGORITHM  STATE       WHO                 AGE    TOKEN  DETAILS
board  2 slots    ring       held        ann@a (booking)     1h02m  7      slot 1, 1m30s left, machine down, note: v2
board  exclusive  ring       waiting #1  bo@b (make, pid 9)  250ms  -

ELECTION  STATE   WHO  AGE  TOKEN  DETAILS
db        leader  c    5s   8      rank 3, value x
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestResilience(t *testing.T) {
	for _, c := range []struct {
		voters, others, absent int
		want                   string
	}{
		{1, 0, 0, "v0 is the sole voter and cannot be lost."},
		{1, 1, 0, "v0 is the sole voter and cannot be lost. Any third machine cures that."},
		{3, 1, 0, "3 of 3 voters are up: any 1 can be lost."},
		{2, 0, 1, "2 of 3 voters are up: no more can be lost."},
		{5, 0, 0, "5 of 5 voters are up: any 2 can be lost."},
	} {
		status := &peer.Status{Ready: true, Members: make([]peer.Member, c.others), Absent: make([]peer.Member, c.absent)}
		for i := range c.voters {
			status.Members = append(status.Members, peer.Member{Name: fmt.Sprint("v", i), Voter: true})
		}
		if got := doctor.Resilience(status); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEventText(t *testing.T) {
	at := time.Date(2020, 1, 1, 9, 30, 0, 5e6, time.UTC)
	for want, event := range map[string]peer.Event{
		"grant     x  ann@a, token 7": {Type: peer.EventGrant, Name: "x", Party: &peer.Party{Machine: "a", User: "ann", Fence: 7, Up: true}},
		"left      b, epoch 4":        {Type: peer.EventLeft, Name: "b", Epoch: 4},
		"stalled   no majority":       {Type: peer.EventStalled, Reason: "no majority"},
		"missed    12 events":         {Type: peer.EventMissed, Missed: 12},
		"message   t=2.5  a -> b  ring TOKEN x": {Type: peer.EventMessage, Message: &peer.Message{
			Protocol: "ring", Kind: "TOKEN", From: "a", To: "b", Name: "x", Epoch: 2, Clock: 5,
		}},
	} {
		event.Time = at
		mustContain(t, eventText(&event), "09:30:00.005  "+want)
	}
}
