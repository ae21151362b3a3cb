package cli

import (
	"strings"
	"testing"
)

// No peer runs here, so each of these is caught before one is asked.
func TestWrongUsageGetsOneLine(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for line, want := range map[string]string{
		"frobnicate":                        "unknown command",
		"help frobnicate":                   "unknown command",
		"--json status":                     "flags follow the command",
		"status --frob":                     "unknown flag --frob",
		"status -\x1b":                      `unknown flag -\x1b`,
		"status extra":                      "unexpected argument",
		"status --wait":                     "needs a value",
		"status --wait soon":                "for --wait: give seconds",
		"status --json=maybe":               "--json",
		"keygen extra":                      "unexpected argument",
		"version extra":                     "unexpected argument",
		"demo paxos":                        "unknown algorithm",
		"leader":                            "NAME is missing",
		"leader a b":                        "unexpected argument",
		"policy":                            "set, list, unset",
		"policy get":                        "unknown command",
		"policy set x":                      "algorithm is missing",
		"policy set x paxos":                "unknown algorithm",
		"policy set [ ring":                 "malformed pattern",
		"policy unset [":                    "malformed pattern",
		"locks [":                           "malformed pattern",
		"watch [":                           "malformed pattern",
		"acquire":                           "NAME is missing",
		"acquire ":                          "empty",
		"acquire a b":                       "unexpected argument",
		"acquire --slots 0 x":               "from 1 to",
		"acquire --any a,,b":                "empty",
		"acquire --any a,b,a":               "twice",
		"acquire --any a --any a":           "twice",
		"acquire --any a,b c":               "unexpected argument",
		"acquire --any a,b --slots 2":       "contradict",
		"acquire -n -w 1 x":                 "contradict",
		"acquire -E 256 x":                  "from 0 to 255",
		"acquire --for 0 x":                 "above zero",
		"acquire --for -1h x":               "negative",
		"acquire --for 9999d x":             "ten years",
		"acquire --extend -n x":             "contradict",
		"release":                           "NAME is missing",
		"break --fence 0 x":                 "whole number",
		"break " + strings.Repeat("n", 256): "shorten",
		"forget":                            "NODE is missing",
		"leave now":                         "unexpected argument",
		"recover --floor x":                 "whole number",
		"up extra":                          "only flags",
		"up --expect 0":                     "from 1 to",
		"up --port 70000":                   "from 1 to 65535",
		"up --lease 0":                      "above zero",
	} {
		m.fails(exitUsage, want, strings.Split(line, " ")...)
	}
	m.with("PEER_LEASE=soon").fails(exitUsage, "PEER_LEASE", "up")
	m.with("PEER_NO_MULTICAST=yes").fails(exitUsage, "for --no-multicast: give true or false", "up")
}

func TestNoPeerIsNeverBusy(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, line := range []string{
		"status", "status --wait 50ms", "locks", "watch", "leader x", "leader --watch x", "policy list",
		"acquire -n x", "release x", "break x", "leave --yes", "forget --yes x", "recover --yes",
	} {
		m.fails(exitUnavailable, "peer up", strings.Fields(line)...)
	}
}

func TestHelpAndVersionGoToStdout(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	mustContain(t, m.ok(), "keygen", "lock", "Examples:")
	mustContain(t, m.ok("help", "up"), "--key-file FILE", "$PEER_DATA_DIR", "$PEER_NO_MULTICAST")
	mustContain(t, m.ok("policy", "set", "-h"), "peer policy set 'job-*' central")
	mustContain(t, m.ok("--version"), "peer ", "go1.")
}
