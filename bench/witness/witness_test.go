package witness

import (
	"errors"
	"path/filepath"
	"testing"
)

// twoViews maps one cell twice, as two processes do.
func twoViews(t *testing.T) (a, b *Cell) {
	path := filepath.Join(t.TempDir(), "board")
	open := func() *Cell {
		board, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { board.Close() })
		return &board.Cells[Cells-1]
	}
	return open(), open()
}

func TestOnlyReadersMayOverlap(t *testing.T) {
	for _, first := range []bool{false, true} {
		for _, second := range []bool{false, true} {
			a, b := twoViews(t)
			if _, err := a.Enter(Holder{Client: 0, Shared: first}); err != nil {
				t.Fatal(err)
			}
			_, err := b.Enter(Holder{Client: 1, Shared: second})
			if allowed := first && second; errors.Is(err, ErrViolated) == allowed {
				t.Errorf("shared %v, then shared %v: %v", first, second, err)
			}
		}
	}
}

func TestTurnsCountHandoversAndNeedRisingTokens(t *testing.T) {
	a, b := twoViews(t)
	for i, turn := range []struct {
		Holder
		handover, violation bool
	}{
		{Client: 0, Fence: 5},
		{Client: 0, Fence: 6},
		{Client: 1, Fence: 7, handover: true},
		{Client: 0, handover: true},
		{Client: 1, Fence: 7, violation: true},
	} {
		handover, err := a.Enter(turn.Holder)
		if handover != turn.handover || errors.Is(err, ErrViolated) != turn.violation {
			t.Errorf("turn %d: handover %v, error %v", i, handover, err)
		}
		b.Leave(turn.Holder)
	}
}
