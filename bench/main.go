// Bench measures peer and its rivals side by side. scripts/bench builds and
// runs it, and docs/benchmarks.md explains it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/peer/peer/internal/lab"
)

// section is one part of the benchmark, and of the document.
type section struct {
	name, about string
	// rounds and duration are its defaults.
	rounds   int
	duration time.Duration
	measure  func(*run) error
}

func sections() []section {
	return []section{
		{"main", "four workloads against Redis, Redlock, etcd, ZooKeeper and the floor", 5, 450 * time.Millisecond, measureMain},
		{"other", "the whole command, failover, and idling", 3, time.Second, measureOther},
		{"wide", "every feature, through the command, Dial and Open", 3, 200 * time.Millisecond, measureWide},
		{"links", "the main table with delay and with loss", 3, 300 * time.Millisecond, measureLinks},
		{"scale", "up to 100 peers, 100,000 holds and 10,000 waiters", 3, 400 * time.Millisecond, measureScale},
	}
}

func main() {
	o, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err == nil {
		err = measure(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measure(o options) error {
	// All data, the rivals' and peer's, is in memory.
	scratch, err := os.MkdirTemp("/dev/shm", "peer-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := os.Setenv("TMPDIR", scratch); err != nil {
		return err
	}
	var lans openLANs
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		number := (<-interrupt).(syscall.Signal)
		lans.abandon()
		os.RemoveAll(scratch)
		os.Exit(128 + int(number))
	}()
	if err := lab.Check(); err != nil {
		return err
	}
	if o.profile != "" {
		if err := os.MkdirAll(o.profile, 0o755); err != nil {
			return err
		}
	}

	machine := describeMachine()
	fmt.Print(machine, "\n\n")
	var failures int
	for _, s := range o.sections {
		r := newRun(o, s, &lans)
		began := time.Now()
		fmt.Printf("## %s: %d rounds of %v\n\n", s.name, r.rounds, r.duration)
		r.check(s.name, s.measure(r))
		fmt.Printf("%s took %v.\n\n", s.name, time.Since(began).Round(time.Second))
		failures += r.failures
		if r.violated {
			return errors.New("exclusion was violated, so these figures mean nothing")
		}
		if r.text == "" && r.failures == 0 {
			fmt.Fprintf(os.Stderr, "bench: the filters leave nothing of %s; see --help\n", s.name)
		}
		if o.write {
			if err := r.publish(s.name, machine); err != nil {
				return err
			}
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d measurements failed; their causes are above", failures)
	}
	return nil
}
