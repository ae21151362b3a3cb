package cli

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v3"
)

func TestNormalize(t *testing.T) {
	for given, want := range map[string]string{
		"":                              "--help",
		"help policy set":               "policy set --help",
		"policy -h":                     "policy --help",
		"lock x --help":                 "lock --help",
		"--socket s status":             "status --socket=s --",
		"locks a* --json":               "locks --json -- a*",
		"up --rank -5":                  "up --rank=-5 --",
		"release help":                  "release -- help",
		"release -- -x":                 "release -- -x",
		"acquire x -nE9":                "acquire --nonblock --conflict-exit-code=9 -- x",
		"lock -w5 x ls -n":              "lock --wait=5 -- x ls -n",
		"lock x --timeout 5 -- ls -h":   "lock --wait=5 -- x ls -h",
		"lock x git log -- file":        "lock -- x git log -- file",
		"lock x -- -- y":                "lock -- x -- y",
		"lock -- -x -- ls":              "lock -- -x ls",
		"lock --any a,b ls -n":          "lock --any=a,b -- ls -n",
		"lock --any a,b -- git -- file": "lock --any=a,b -- git -- file",
		"elect e --rank 3 -- ls":        "elect --rank=3 -- e ls",
	} {
		got, err := normalize(newApp().Commands, strings.Fields(given))
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q became %q, %v; want %q", given, got, err, want)
		}
	}
}

// Whatever follows "lock NAME --" is the user's command, word for word.
func FuzzNormalize(f *testing.F) {
	for _, seed := range []string{"", "lock -nw5 x -- y", "policy set", "--socket", "-- --", "help -", "acquire -\xff --any"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		if _, err := normalize(newApp().Commands, words); err != nil && statusOf(err) != exitUsage {
			t.Errorf("%q: %v is not a usage error", words, err)
		}
		got, err := normalize(newApp().Commands, append([]string{"lock", "x", "--"}, words...))
		if err != nil || !slices.Equal(got, append([]string{"lock", "--", "x"}, words...)) {
			t.Errorf("the command %q became %q, %v", words, got, err)
		}
	})
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "2.5": 2500 * time.Millisecond, ".007": 7 * time.Millisecond, "500ms": 500 * time.Millisecond,
		"1h30m": 90 * time.Minute, "1.5d": 36 * time.Hour,
	} {
		if got, err := parseDuration(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "-1s", "soon", "NaN", "Inf", "1e30", "4000d", "d", "5 s", "2,5"} {
		if got, err := parseDuration(text); err == nil {
			t.Errorf("%q was taken as %v", text, got)
		}
	}
}

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(string, []*cli.Command)
	check = func(parent string, commands []*cli.Command) {
		for _, command := range commands {
			if command.Hidden {
				continue
			}
			name := parent + " " + command.Name
			_, examples, _ := strings.Cut(command.Description, "Examples:")
			if !strings.Contains(examples, name) || !strings.HasPrefix(command.UsageText, name) {
				t.Errorf("%s lacks a usage line or an example", name)
			}
			wanted := []string{name}
			for _, flag := range command.Flags {
				wanted = append(wanted, "--"+flag.Names()[0])
			}
			for _, word := range wanted {
				if !strings.Contains(string(manual), word) {
					t.Errorf("%s: docs/commands.md does not mention %s", name, word)
				}
			}
			check(name, command.Commands)
		}
	}
	check("peer", newApp().Commands)
}
