package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/peer/peer/internal/lab"
)

func TestThreeMachinesFormAClusterWithNoAddressTyped(t *testing.T) {
	l := newLAN(t, lab.Config{})
	var peers []*lab.Peer
	for _, name := range []string{"a", "b", "c"} {
		peers = append(peers, l.install(l.host(name), "--expect", "3"))
	}
	l.up(peers[:2]...)
	if s := l.status(peers[0]); s.Ready || s.Reason == "" {
		t.Errorf("with two of three started: %+v", s)
	}
	l.wantExit(l.start(peers[0], "lock", "-n", "x", "true"), exitUnavailable)

	l.up(peers[2])
	l.run(peers[2], "status", "--wait", patience.String())
	l.finishForming(peers...)
	l.exercise(peers...)

	latecomer := l.install(l.host("d"))
	l.up(latecomer)
	l.healthy(append(peers, latecomer)...)
}

func TestOneAddressIsEnoughWithoutMulticast(t *testing.T) {
	l := newLAN(t, lab.Config{})
	l.must(l.SetMulticast(false))
	peers := l.founders(3)
	pointAt(peers[0], peers...)
	l.form(peers...)
	latecomer := l.install(l.host("d"), "--no-multicast")
	pointAt(peers[0], latecomer)
	l.up(latecomer)
	peers = append(peers, latecomer)
	l.healthy(peers...)

	l.eventually(func() error {
		for _, m := range l.status(latecomer).Members {
			if !m.Self && (m.Relayed || m.Address == "") {
				return fmt.Errorf("the latecomer has not learnt where %s is: %+v", m.Name, m)
			}
		}
		return nil
	})
	l.must(peers[0].Host.PowerOff())
	l.healthy(peers[1:]...)
}

func TestCounter(t *testing.T) {
	const rounds = 200
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) {
			l := newQuietLAN(t, lab.Config{})
			peers := l.cluster(3)
			l.shell(peers[0].Host, "echo 0 > ../counter")
			var loops []*lab.Process
			for _, p := range peers {
				loop, err := p.Shell(fmt.Sprintf(`for i in $(seq %d); do
					peer lock %s-counter -c 'read n < ../counter; echo $((n + 1)) > ../counter; echo $PEER_FENCE >> ../fences' || exit
				done`, rounds, algorithm))
				l.must(err)
				loops = append(loops, loop)
			}
			for _, loop := range loops {
				_, err := loop.Output(5 * patience)
				l.must(err)
			}

			counter, fences := l.numbers("counter"), l.numbers("fences")
			if want := rounds * len(peers); len(counter) != 1 || counter[0] != int64(want) || len(fences) != want {
				t.Errorf("the counter is %v after %d turns, want %d", counter, len(fences), want)
			}
			for i := 1; i < len(fences); i++ {
				if fences[i] <= fences[i-1] {
					t.Fatalf("token %d follows %d", fences[i], fences[i-1])
				}
			}
		})
	}
}

// numbers reads a file in the directory that the hosts share.
func (l *lan) numbers(name string) (numbers []int64) {
	l.Helper()
	text, err := os.ReadFile(filepath.Join(l.Dir, name))
	l.must(err)
	for word := range strings.FieldsSeq(string(text)) {
		n, err := strconv.ParseInt(word, 10, 64)
		l.must(err)
		numbers = append(numbers, n)
	}
	return numbers
}

func TestPulledCable(t *testing.T) {
	t.Parallel()
	for _, algorithm := range algorithms {
		for role, index := range map[string]int{"member": 0, "coordinator": 2} {
			t.Run(algorithm+"/"+role, func(t *testing.T) {
				l := newLAN(t, lab.Config{})
				peers := l.cluster(3)
				holder, waiter := peers[index], peers[1]
				if s := l.status(holder); (s.Coordinator == s.Name) != (role == "coordinator") {
					t.Fatalf("the coordinator is %s", s.Coordinator)
				}
				j := l.newJob(algorithm + "-disk")
				first := j.hold(holder, l.bareLease(holder))
				j.awaitOn(holder)
				second := j.hold(waiter)
				j.awaitWaiters(waiter, 1)
				if got := l.listed(waiter, j.name).Algorithm.String(); got != algorithm {
					t.Fatalf("%s is on %s", j.name, got)
				}

				l.must(holder.Host.Unplug())
				next := j.awaitOn(waiter)
				l.wantExit(first, exitLost)
				l.wantExit(j.visit(holder, "-n"), exitUnavailable)

				l.must(holder.Host.Plug())
				l.settle(peers...)
				l.wantExit(j.visit(holder, "-n"), exitBusy)
				j.finish(next)
				l.wantExit(second, 0)
				l.wantExit(j.visit(holder), 0)
			})
		}
	}
}
