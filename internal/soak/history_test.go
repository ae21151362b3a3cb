package soak

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
)

func write(fence int64, first, last time.Duration) turn {
	return turn{grant{resource: "a", host: "w", fence: fence}, first, last}
}

func read(fence int64, first, last time.Duration) turn {
	return turn{grant{resource: "a", host: "r", shared: true, fence: fence}, first, last}
}

// judge takes the turns through the journal, as a soak does.
func judge(t *testing.T, turns []turn) error {
	t.Helper()
	var journal bytes.Buffer
	for _, turn := range turns {
		for _, at := range []time.Duration{turn.first, turn.last} {
			if err := turn.stroke(&journal, at); err != nil {
				t.Fatal(err)
			}
		}
	}
	h, err := readHistory(&journal)
	if err != nil {
		t.Fatal(err)
	}
	return h.check()
}

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	other := write(1, 15, 25)
	other.resource = "b"
	twin := write(1, 30, 40)
	twin.host = "elsewhere"
	for name, c := range map[string]struct {
		turns []turn
		good  bool
	}{
		"writers in turn":               {[]turn{write(1, 10, 20), write(2, 30, 30), write(5, 40, 50)}, true},
		"readers together":              {[]turn{write(1, 1, 5), read(3, 10, 30), read(2, 20, 40), write(4, 50, 60)}, true},
		"two resources":                 {[]turn{write(2, 10, 20), other}, true},
		"writers overlap":               {[]turn{write(1, 10, 30), write(2, 20, 40)}, false},
		"one stroke within a turn":      {[]turn{write(1, 10, 30), write(2, 20, 20)}, false},
		"a reader joins a writer":       {[]turn{write(1, 10, 30), read(2, 20, 25)}, false},
		"a writer joins a reader":       {[]turn{read(1, 10, 50), read(2, 15, 20), write(3, 30, 40)}, false},
		"the token falls":               {[]turn{write(2, 10, 20), write(1, 30, 40)}, false},
		"the token repeats":             {[]turn{write(1, 10, 20), twin}, false},
		"a writer is below a reader":    {[]turn{read(3, 10, 20), read(1, 22, 24), write(2, 30, 40)}, false},
		"a reader is below last writer": {[]turn{write(2, 10, 20), read(1, 30, 40)}, false},
	} {
		if err := judge(t, c.turns); (err == nil) != c.good {
			t.Errorf("%s: the verdict is %v", name, err)
		}
	}
}

func TestTheCheckerSeesAcrossItsStretches(t *testing.T) {
	var good []turn
	for i := range time.Duration(2*stretch + 5) {
		good = append(good, write(int64(10*i+10), 10*i, 10*i+5))
	}
	good[stretch].shared = true
	if err := judge(t, good); err != nil {
		t.Fatal(err)
	}
	for _, i := range []int{stretch - 1, stretch, stretch + 1, stretch + 2, len(good) - 1} {
		overlap, fall := slices.Clone(good), slices.Clone(good)
		overlap[i-1].last += 7
		fall[i].fence -= 15
		for _, bad := range [][]turn{overlap, fall} {
			if err := judge(t, bad); err == nil || !strings.Contains(err.Error(), bad[i].String()) {
				t.Errorf("turn %d is at fault, but the verdict is %v", i, err)
			}
		}
	}
}
