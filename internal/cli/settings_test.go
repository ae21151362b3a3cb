package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/peer/peer"
)

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	want := map[string]string{"expect": "3", "name": "café one"}
	for _, text := range []string{
		"PEER_EXPECT=3\nPEER_NAME=café one",
		"\ufeffPEER_EXPECT=3\r\n\r\nPEER_NAME=café one\r\n",
		"# three\rPEER_EXPECT=3\rPEER_NAME='café one'\r",
		"\n  export PEER_EXPECT = 3\t# founders\n\tPEER_NAME=\"café one\" \n\n",
	} {
		if got, err := parseSettings([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	t.Parallel()
	key := peer.NewKey().Text()
	for text, want := range map[string]string{
		"\nPEER_EXPECTED=3":          "line 2: PEER_EXPECTED is not a setting",
		"PEER_SETTINGS=other":        "is not a setting",
		"expect=3":                   "does not start with PEER_",
		"PEER_EXPECT 3":              "line 1 (missing =)",
		"PEER_EXPECT=three":          "PEER_EXPECT: give a whole number",
		"PEER_NO_MULTICAST=yes":      "true or false",
		"PEER_JOIN=a\r\nPEER_JOIN=b": "line 2: PEER_JOIN is set twice",
		"\xff\xfeP\x00":              "UTF-16",
		"PEER_KEY=" + key:            "file of its own",
		key:                          "line 1",
	} {
		if _, err := parseSettings([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key[:20]) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestThePackagedExamplesAreSettings(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../packaging/peer.conf")
	if err != nil {
		t.Fatal(err)
	}
	if values, err := parseSettings(text); err != nil || len(values) > 0 {
		t.Errorf("as shipped it gives %v, %v", values, err)
	}
	if values, err := parseSettings(regexp.MustCompile(`(?m)^#PEER`).ReplaceAll(text, []byte("PEER"))); err != nil || values["expect"] != "3" {
		t.Errorf("uncommented it gives %v, %v", values, err)
	}
}

func TestFlagsAndEnvironmentBeatSettings(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := filepath.Join(m.dir, "settings")
	if err := os.WriteFile(path, []byte("PEER_EXPECT=1\nPEER_NAME=file\nPEER_RANK=1\nPEER_LEASE=3\nPEER_JOIN=\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	m.with("PEER_KEY="+peer.NewKey().Text(), "PEER_RANK=2").start("up", "--settings", path, "--name", "flag", "--port", freePort(t))
	s := decode[peer.Status](t, m.ok("status", "--json", "--wait", testLimit.String()))
	if s.Name != "flag" || s.Members[0].Rank != 2 || s.Lease != 3 {
		t.Errorf("got %+v", s)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("\ufeffPEER_EXPECT=3\r\n# note\nPEER_NAME=\"a\\u00e9\"\n")
	f.Add("PEER_NAME=\"\\ud83d")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseSettings([]byte(text)); err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("more than one line: %v", err)
		}
	})
}
