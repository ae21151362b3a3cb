package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/peer/peer/internal/lab"
)

// algorithms begins with the default.
var algorithms = []string{"broadcast", "central", "ring"}

// jobScript is the command that runs under a hold. It ignores SIGTERM, and the
// kernel is its witness: it keeps a file lock until it is really dead, so a run
// that cannot get that lock at once has overlapped another.
const jobScript = `trap '' TERM
cd "$(dirname "$0")"
exec 9>>witness
if flock -n 9; then company=alone; else company=overlapping; fi
if [ "$1" = stay ]; then mkfifo "$PEER_FENCE"; exec 8<>"$PEER_FENCE"; fi
echo "$(uname -n) $PEER_FENCE $company" >>log
if [ "$1" = stay ]; then read -r _ <&8; fi
`

// job is the work behind one lock or election. When the test ends, its runs
// must not have overlapped, and their tokens must have risen.
type job struct {
	*lan
	name, dir string
}

// turn is one run of a job.
type turn struct {
	host  string
	fence int64
}

func (l *lan) newJob(name string) *job {
	l.Helper()
	dir, err := os.MkdirTemp(l.Dir, name)
	l.must(err)
	l.must(os.WriteFile(filepath.Join(dir, "job"), []byte(jobScript), 0o600))
	l.must(os.WriteFile(filepath.Join(dir, "log"), nil, 0o600))
	j := &job{lan: l, name: name, dir: dir}
	l.Cleanup(func() { j.turns() })
	return j
}

// newJobs makes a job on each algorithm.
func (l *lan) newJobs(name string) (jobs []*job) {
	l.Helper()
	for _, algorithm := range algorithms {
		jobs = append(jobs, l.newJob(algorithm+"-"+name))
	}
	return jobs
}

// turns reads and checks the job's history.
func (j *job) turns() (turns []turn) {
	j.Helper()
	log, err := os.ReadFile(filepath.Join(j.dir, "log"))
	j.must(err)
	for line := range strings.Lines(string(log)) {
		if !strings.HasSuffix(line, "\n") {
			break // still being written
		}
		var t turn
		if _, err := fmt.Sscanf(line, "%s %d alone\n", &t.host, &t.fence); err != nil {
			j.Fatalf("%s: exclusion is broken:\n%s", j.name, log)
		}
		if len(turns) > 0 && t.fence <= turns[len(turns)-1].fence {
			j.Fatalf("%s: the token did not rise:\n%s", j.name, log)
		}
		turns = append(turns, t)
	}
	return turns
}

func (j *job) command(p *lab.Peer, verb, manner string, flags []string) *lab.Process {
	j.Helper()
	return j.start(p, slices.Concat([]string{verb}, flags, []string{j.name, "--", "sh", filepath.Join(j.dir, "job"), manner})...)
}

// visit takes the lock for a moment.
func (j *job) visit(p *lab.Peer, flags ...string) *lab.Process {
	j.Helper()
	return j.command(p, "lock", "leave", flags)
}

// hold takes the lock and stays until finish.
func (j *job) hold(p *lab.Peer, flags ...string) *lab.Process {
	j.Helper()
	return j.command(p, "lock", "stay", flags)
}

// stand is a candidate that, once it leads, stays until finish.
func (j *job) stand(p *lab.Peer, flags ...string) *lab.Process {
	j.Helper()
	return j.command(p, "elect", "stay", flags)
}

// pipe opens the pipe on which a turn waits. That fails once the turn is dead.
func (j *job) pipe(t turn) (*os.File, error) {
	return os.OpenFile(filepath.Join(j.dir, strconv.FormatInt(t.fence, 10)), os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

// awaitOn waits until the job is running on p.
func (j *job) awaitOn(p *lab.Peer) (last turn) {
	j.Helper()
	j.eventually(func() error {
		turns := j.turns()
		if len(turns) == 0 || turns[len(turns)-1].host != p.Host.Name {
			return fmt.Errorf("%s is not running on %s: its turns are %v", j.name, p.Host.Name, turns)
		}
		last = turns[len(turns)-1]
		pipe, err := j.pipe(last)
		if err != nil {
			return fmt.Errorf("%s has stopped on %s: %w", j.name, p.Host.Name, err)
		}
		return pipe.Close()
	})
	return last
}

// awaitWaiters waits until p sees n waiters or candidates.
func (j *job) awaitWaiters(p *lab.Peer, n int) {
	j.Helper()
	j.eventually(func() error {
		if lock := j.listed(p, j.name); len(lock.Waiters) != n {
			return fmt.Errorf("want %d waiting for %s: %+v", n, j.name, lock)
		}
		return nil
	})
}

// finish lets a turn, which must still be running, end by itself.
func (j *job) finish(t turn) {
	j.Helper()
	pipe, err := j.pipe(t)
	if err != nil {
		j.Fatalf("%s was stopped on %s: its turns are %v", j.name, t.host, j.turns())
	}
	defer pipe.Close()
	_, err = pipe.WriteString("\n")
	j.must(err)
}

// exercise has all the peers contend for a lock on each algorithm, and checks that each is served.
func (l *lan) exercise(peers ...*lab.Peer) {
	l.Helper()
	if l.probes == nil {
		l.probes = l.newJobs("probe")
	}
	for _, j := range l.probes {
		want := len(j.turns()) + len(peers)
		var visits []*lab.Process
		for _, p := range peers {
			visits = append(visits, j.visit(p))
		}
		for _, v := range visits {
			l.wantExit(v, 0)
		}
		if got := len(j.turns()); got != want {
			l.Fatalf("%s has had %d turns, want %d", j.name, got, want)
		}
	}
}

// healthy checks that exactly these peers form a cluster that works.
func (l *lan) healthy(peers ...*lab.Peer) {
	l.Helper()
	l.settle(peers...)
	l.exercise(peers...)
}

// occupy makes p the leader of an election and the holder of a lock on each
// algorithm, all on the bare lease, so that the shortest lapse would end them.
// The function it returns checks that none was interrupted, and ends them.
func (l *lan) occupy(p *lab.Peer) (wantUndisturbed func()) {
	l.Helper()
	jobs, ttl := l.newJobs("held-on-"+p.Host.Name), l.bareLease(p)
	var commands []*lab.Process
	for _, j := range jobs {
		commands = append(commands, j.hold(p, ttl))
	}
	election := l.newJob("led-by-" + p.Host.Name)
	jobs, commands = append(jobs, election), append(commands, election.stand(p))
	var turns []turn
	for _, j := range jobs {
		turns = append(turns, j.awaitOn(p))
	}
	return func() {
		l.Helper()
		for i, j := range jobs {
			j.finish(turns[i])
			l.wantExit(commands[i], 0)
		}
	}
}
