package cli

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/peer/peer"
)

func TestStatusOfTwoNamesTheOneThatCannotBeLost(t *testing.T) {
	t.Parallel()
	m := startCluster(t, 2)[0]
	members := decode[peer.Status](t, m.ok("status", "--json")).Members
	voter := members[slices.IndexFunc(members, func(m peer.Member) bool { return m.Voter })]
	mustContain(t, m.ok("status"), "m1 is ready: 2 machines", "127.0.0.1:", voter.Name+" is the sole voter and cannot be lost")
}

func TestBookings(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3)
	a, b := cluster[0], cluster[1]
	token := a.ok("acquire", "board", "--for", "1h", "--note", hostile)
	listing := b.ok("locks", "bo*")
	mustContain(t, listing, "@m1 (booking)", token, " left", "machine up", `note: a\x1b`)
	mustBeInert(t, listing)

	for status, args := range map[int][]string{1: {"-n"}, 9: {"-w", "0.5", "-E", "9"}, 0: {"-w0", "-E0"}} {
		if p := a.run(append([]string{"acquire", "board"}, args...)...); p.wait() != status || p.stdout.String()+p.stderr.String() != "" {
			t.Errorf("want status %d in silence: %v", status, p)
		}
	}
	b.fails(exitNo, "@m1 (booking) has held board", "acquire", "-n", "--verbose", "board")

	a.ok("acquire", "--extend", "--for", "3h", "board")
	if left := decode[peer.Listing](t, a.ok("locks", "--json")).Locks[0].Holders[0].Left; *left < 2*3600 {
		t.Errorf("%v seconds left after extending to 3h", *left)
	}
	if p := b.run("release", "board"); p.wait() == 0 {
		t.Errorf("another machine released the booking: %v", p)
	}
	b.fails(exitNo, "", "break", "--fence", "1", "board")

	waiter := b.start("acquire", "--verbose", "board")
	waiter.prints(&waiter.stderr, "waiting: ")
	mustContain(t, a.ok("locks"), "waiting #1")
	a.ok("release", "--fence", token, "board")
	waiter.exits(0)
	first, _ := strconv.ParseInt(token, 10, 64)
	if second, _ := strconv.ParseInt(strings.TrimSpace(waiter.stdout.String()), 10, 64); first == 0 || second <= first {
		t.Errorf("token %d came after %d", second, first)
	}

	a.ok("break", "board")
	a.fails(exitNo, "board", "release", "board")
	eventually(t, "nothing is held", func() bool { return a.ok("locks") == "" })
}

func TestAcquireSaysWhatItPicked(t *testing.T) {
	t.Parallel()
	m := startCluster(t, 1)[0]
	m.ok("acquire", "a")
	mustContain(t, m.ok("acquire", "--any", "a,b"), "\tb")
	_, slot, _ := strings.Cut(m.ok("acquire", "--slots", "2", "s"), "\t")
	if other := decode[booked](t, m.ok("acquire", "--slots", "2", "--json", "s")); slot != strconv.Itoa(1-*other.Slot) {
		t.Errorf("slots %q and %d", slot, *other.Slot)
	}
	m.start("acquire", "-n", "--slots", "2", "s").exits(exitNo)
	m.fails(exitUsage, "slots", "acquire", "--slots", "3", "s")
	m.fails(exitUsage, "shorten", "acquire", "--note", strings.Repeat("n", 2000), "c")
}

func TestPolicyAndWatch(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 2)
	a, b := cluster[0], cluster[1]
	if got := a.ok("policy", "list", "--json"); got != "[]" {
		t.Errorf("no policies are %s", got)
	}
	a.ok("policy", "set", "job-*", "central")
	eventually(t, "the other machine has the policy", func() bool { return strings.Contains(b.ok("policy", "list"), "job-*    central") })

	text, lines := a.start("watch", "--messages", "job-*"), b.start("watch", "--json")
	text.prints(&text.stdout, "state")
	lines.prints(&lines.stdout, "\n")
	token := a.ok("acquire", "job-1")
	a.ok("release", "job-1")
	for _, want := range []string{"m1 -> m2  central REQUEST job-1", "m2 -> m1  central GRANT job-1", "grant     job-1", "release   job-1"} {
		text.prints(&text.stdout, want)
	}
	lines.prints(&lines.stdout, `"fence":"`+token+`"`)
	b.up.signal(syscall.SIGKILL)
	lines.exits(exitUnavailable)
	for line := range strings.Lines(lines.stdout.String()) {
		if decode[peer.Event](t, line).Type == "" {
			t.Errorf("not an event: %s", line)
		}
	}
}

func TestPolicyUnset(t *testing.T) {
	t.Parallel()
	m := startCluster(t, 1)[0]
	m.ok("policy", "set", "*", "ring")
	m.ok("policy", "unset", "*")
	if got := m.ok("policy", "list"); got != "" {
		t.Errorf("left over: %s", got)
	}
}

func TestLeaderPrintsTheMachineAndItsValue(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 2)
	a, b := cluster[0], cluster[1]
	a.fails(exitNo, "db", "leader", "db")
	watch := a.start("leader", "db", "--watch")
	watch.prints(&watch.stdout, "(none)\n")

	leader := b.start("elect", "db", "--value", "10.0.0.2", "--", "sleep", "600")
	watch.prints(&watch.stdout, "(none)\nm2\t10.0.0.2\n")
	if got := a.ok("leader", "db"); got != "m2\t10.0.0.2" {
		t.Errorf("the leader is %q", got)
	}
	if got := decode[peer.Party](t, a.ok("leader", "--json", "db")); got.Machine != "m2" || got.Fence == 0 {
		t.Errorf("the leader is %+v", got)
	}
	leader.signal(syscall.SIGTERM)
	watch.prints(&watch.stdout, "m2\t10.0.0.2\n(none)\n")
}

// answer runs a command with a terminal for its input, and types reply at its question.
func (m *machine) answer(reply string, args ...string) *process {
	m.t.Helper()
	keyboard, terminal, err := pty.Open()
	if err != nil {
		m.t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	p := m.command(args...)
	p.cmd.Stdin = terminal
	p.start().prints(&p.stderr, "[y/N]")
	if _, err := io.WriteString(keyboard, reply+"\n"); err != nil {
		m.t.Fatal(err)
	}
	p.wait()
	return p
}

func startThreeVoters(t *testing.T) []*machine {
	t.Helper()
	cluster := startCluster(t, 3)
	for _, m := range cluster {
		eventually(t, "all three vote", func() bool { return strings.Contains(m.run("status").stdout.String(), "3 of 3 voters") })
	}
	return cluster
}

func TestLeaveAsksFirst(t *testing.T) {
	t.Parallel()
	cluster := startThreeVoters(t)
	m := cluster[0]
	for _, args := range [][]string{{"leave"}, {"forget", "m2"}, {"recover"}} {
		m.fails(exitUsage, "--yes", args...)
		m.answer("", args...).exits(exitNo)
	}
	mustContain(t, m.ok("status"), "3 of 3 voters")
	m.answer("y", "leave").exits(0)
	m.up.exits(0)
	eventually(t, "m1 is gone", func() bool {
		p := cluster[1].run("status")
		return p.wait() == 0 && !strings.Contains(p.stdout.String(), "m1")
	})
}

func TestForget(t *testing.T) {
	t.Parallel()
	cluster := startThreeVoters(t)
	m := cluster[2]
	cluster[0].up.signal(syscall.SIGTERM)
	eventually(t, "m1 is absent", func() bool { return strings.Contains(m.run("status").stdout.String(), "ABSENT") })
	if p := m.run("forget", "--yes", "typo"); p.wait() == 0 {
		t.Errorf("forgot a stranger: %v", p)
	}
	m.ok("forget", "--yes", "m1")
	eventually(t, "m1 is forgotten", func() bool { return !strings.Contains(m.run("status").stdout.String(), "m1") })
}

func TestRecover(t *testing.T) {
	t.Parallel()
	cluster := startThreeVoters(t)
	m := cluster[0]
	cluster[1].up.signal(syscall.SIGKILL)
	cluster[2].up.signal(syscall.SIGKILL)
	eventually(t, "the quorum is lost", func() bool { return m.run("status").wait() == exitUnavailable })
	const floor = 1 << 50
	m.ok("recover", "--yes", "--floor", strconv.FormatInt(floor, 10))
	if got := decode[booked](t, m.ok("acquire", "--json", "x")); got.Fence <= floor {
		t.Errorf("token %d is not above the floor", got.Fence)
	}
}
