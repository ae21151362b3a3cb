package supervise

import (
	"strings"
	"testing"
)

const trickyStat = "42 (a) Z 1 (b) Z 7 9 9 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 3 0 12345 0 0"

func TestStatWithTrickyNameAndLiveThreads(t *testing.T) {
	want := process{pid: 42, born: 12345, parent: 7, group: 9, name: "a) Z 1 (b"}
	if got, ok := parseStat(42, trickyStat); !ok || got != want {
		t.Fatalf("got %+v, %v", got, ok)
	}
}

func FuzzStat(f *testing.F) {
	f.Add(trickyStat)
	f.Add(") (")
	f.Fuzz(func(t *testing.T, line string) {
		if p, ok := parseStat(1, line); ok && !strings.Contains(line, "("+p.name+")") {
			t.Fatalf("found the name %q", p.name)
		}
	})
}
