package cli

import (
	"os/exec"
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	t.Parallel()
	m := startCluster(t, 1)[0]
	for _, name := range []string{"db:main", "db $(x)", "-rf", "db\x1b[2J", "db\nx", "job*"} {
		m.ok("acquire", "--", name)
	}
	for line, want := range map[string]string{
		"peer lo":                "lock\nlocks",
		"peer help do":           "doctor",
		"peer comp":              "completion",
		"peer policy s":          "set",
		"peer policy set x r":    "ring",
		"peer lock --sl":         "--slots",
		"peer lock ":             "db $(x)\ndb:main\njob*",
		"peer lock -w 5 'db ":    "db $(x)",
		"peer lock -w ":          "",
		"peer lock --any a,db:":  "a,db:main",
		"peer locks j":           `job\*`,
		"peer leader d":          "",
		"peer release db:main ":  "",
		"peer --socket x lock d": "",
	} {
		if got := m.ok("complete", "--", "fish", line); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{"peer lock db:main ", "peer lock db:main -- ls -", "peer up --key-file "} {
		m.run("complete", "--", "fish", line).exits(exitNo)
	}
	for typed, want := range map[[2]string]string{
		{"peer lock db:m", "m"}:      "main",
		{`peer lock db\ `, `db\ `}:   `db\ \$\(x\)`,
		{`peer lock db\ \`, `db\ \`}: `db\ \$\(x\)`,
		{`peer lock 'db `, "db "}:    "db $(x)",
		{`peer lock "db `, "db "}:    "",
	} {
		if got := m.ok("complete", "--", "bash", typed[0], typed[1]); got != want {
			t.Errorf("bash completes %q with %q, want %q", typed[0], got, want)
		}
	}
}

func TestBashReadsACompletedNameAsText(t *testing.T) {
	t.Parallel()
	var name strings.Builder
	for r := ' '; r <= '~'; r++ {
		name.WriteRune(r)
	}
	word, _ := typedLine{}.extendForBash("", name.String()+"é")
	if out, err := exec.Command("bash", "-c", "printf %s "+word).Output(); err != nil || string(out) != name.String()+"é" {
		t.Errorf("bash reads %s as %s, %v", word, out, err)
	}
}

func FuzzCompletedNameSplitsBack(f *testing.F) {
	f.Add("peer lock ", `a b'"$(c)\`)
	f.Add(`peer lock "a \`, "b")
	f.Add("peer lock 'a", `b "c`)
	f.Fuzz(func(t *testing.T, typed, rest string) {
		typed, rest = strings.ToValidUTF8(typed, "?"), strings.ToValidUTF8(rest, "?")
		before := splitLine(typed)
		if line, ok := before.extendForBash(typed, rest); ok {
			if after := splitLine(line); after.current != before.current+rest || after.quote != before.quote {
				t.Errorf("%q and %q make %q, read as %+v", typed, rest, line, after)
			}
		}
	})
}
