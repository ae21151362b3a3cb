package demo

import (
	"context"
	"strings"
	"testing"

	"github.com/peer/peer"
)

func message(at, from, to int, kind string) sighting {
	return sighting{at, peer.Event{Message: &peer.Message{Kind: kind, Sent: at == from, From: names[from], To: names[to], Epoch: 2, Clock: 7}}}
}

func TestChartPutsCausesFirstWhateverTheOrderOfReports(t *testing.T) {
	seen := []sighting{
		message(alpha, gamma, alpha, "GRANT"),
		{alpha, peer.Event{Type: peer.EventGrant}},
		message(gamma, beta, gamma, "RELEASE"),
		message(gamma, gamma, alpha, "GRANT"),
		{beta, peer.Event{Type: peer.EventRelease}},
		message(beta, beta, gamma, "RELEASE"),
	}
	var (
		order causalOrder
		chart sequenceChart
	)
	rows := []string{"", chart.header()}
	for _, each := range order.sort(seen) {
		rows = append(rows, chart.row(&each))
	}
	rows = append(rows, chart.death(gamma), chart.lifelines().String())
	want := `
  time   alpha                beta                 gamma
           │                    ┻ leaves             │
  2.7      │                    │── RELEASE ────────>│
  2.7      │<─────────────────────────────── GRANT ──│
           ┳ enters             │                    │
           ┃                    │                    × killed
           ┃                    │`
	if got := strings.Join(rows, "\n"); got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}

func TestRefereeCatchesOverlapsAndFallingTokens(t *testing.T) {
	var r referee
	first, lose := context.WithCancel(t.Context())
	defer lose()
	if err := r.enter(first, "alpha", 5); err != nil {
		t.Fatal(err)
	}
	if r.enter(t.Context(), "beta", 6) == nil {
		t.Error("an overlap passed")
	}
	lose()
	if err := r.enter(t.Context(), "beta", 6); err != nil {
		t.Errorf("after a lost hold: %v", err)
	}
	r.leave(5)
	if r.enter(t.Context(), "gamma", 7) == nil {
		t.Error("a late leave by the old holder hid an overlap")
	}
	r.leave(6)
	if r.enter(t.Context(), "gamma", 6) == nil {
		t.Error("a repeated token passed")
	}
}

func TestEveryChartHasAScript(t *testing.T) {
	for _, name := range Charts() {
		if len(scriptFor(name).steps) == 0 {
			t.Errorf("%s has no steps", name)
		}
	}
}
