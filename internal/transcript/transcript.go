// Package transcript compares a test's account of a run with a file in
// testdata. `go test -update` rewrites the files, to be reviewed as a diff.
package transcript

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// Log collects lines. A nil Log discards them.
type Log struct{ lines []string }

// Printf adds a line.
func (l *Log) Printf(format string, args ...any) {
	if l != nil {
		l.lines = append(l.lines, strings.TrimRight(fmt.Sprintf(format, args...), " "))
	}
}

// Check fails the test unless the lines are those of testdata/NAME.txt.
func (l *Log) Check(t testing.TB, name string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	got := strings.Join(l.lines, "\n") + "\n"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v: run the test with -update to write it", err)
	}
	if got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("the run differs from %s; if that is meant, run the test with -update. Got:\n%s", path, got)
	}
}
