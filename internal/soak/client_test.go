package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/lab/labtest"
)

const (
	// Files in the lab's directory: all strokes, and the sign that the faults are over.
	journalFile, calmFile = "journal", "calm"
	strokeEvery           = 25 * time.Millisecond
	ttl                   = 3 * time.Second
)

var algorithms = []string{"broadcast", "central", "ring"}

// TestMain lets this binary be the clients too.
func TestMain(m *testing.M) {
	roles := map[string]func(*desk, []string){"program": (*desk).program, "job": (*desk).job}
	if len(os.Args) > 2 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](openDesk(os.Args[2]), os.Args[3:])
		return
	}
	defer labtest.RemoveBinary()
	m.Run()
}

// kind is one way to ask, through the API and through the command.
type kind struct {
	// name follows the algorithm's in the lock's name.
	name    string
	shared  bool
	options []peer.Option
	command []string
}

func kinds() []kind {
	bare, long := "--ttl="+peer.DefaultLease.String(), "--ttl="+ttl.String()
	return []kind{
		{name: "lock", command: []string{"lock", bare}},
		{name: "lock", options: []peer.Option{peer.TTL(ttl)}, command: []string{"lock", long}},
		{name: "lock", shared: true, options: []peer.Option{peer.Shared()}, command: []string{"lock", "-s", long}},
		{name: "lock", options: []peer.Option{peer.Try()}, command: []string{"lock", "-n", long}},
		{name: "slots", options: []peer.Option{peer.Slots(2)}, command: []string{"lock", "--slots=2", long}},
		{name: "leader", command: []string{"elect"}},
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d) + 1)) }

// workLength is mostly short, for many handovers. The long turns outlast a
// lease, so that a holder which is cut off has to be stopped.
func workLength(r *rand.Rand) time.Duration {
	if r.IntN(12) == 0 {
		return upTo(r, 2*ttl)
	}
	return upTo(r, pick(r, 0, 50*time.Millisecond, 200*time.Millisecond))
}

// now reads the kernel's clock, which all hosts of a lab share.
func now() time.Duration {
	var t unix.Timespec
	orExit(unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return time.Duration(t.Nano())
}

func orExit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// desk is where a client process records its work.
type desk struct {
	dir, host string
	journal   *os.File
}

func openDesk(dir string) *desk {
	host, err := os.Hostname()
	orExit(err)
	journal, err := os.OpenFile(filepath.Join(dir, journalFile), os.O_WRONLY|os.O_APPEND, 0)
	orExit(err)
	return &desk{dir: dir, host: host, journal: journal}
}

// work makes strokes until ctx ends, or for length. Each is timed before ctx
// is asked, so a pause between the two is not held against the lock.
func (d *desk) work(ctx context.Context, g grant, length time.Duration) (strokes int) {
	g.host = d.host
	for at, end := now(), now()+length; ctx.Err() == nil; at = now() {
		orExit(g.stroke(d.journal, at))
		if strokes++; at >= end {
			break
		}
		time.Sleep(min(strokeEvery, end-at))
	}
	return strokes
}

// job is the command under `peer lock` or `peer elect`. Only SIGKILL stops it.
func (d *desk) job(args []string) {
	signal.Ignore(syscall.SIGTERM)
	length, err := time.ParseDuration(args[0])
	orExit(err)
	fence, err := strconv.ParseInt(os.Getenv("PEER_FENCE"), 10, 64)
	orExit(err)
	d.work(context.Background(), grant{resource: os.Getenv("PEER_LOCK") + os.Getenv("PEER_SLOT"), shared: args[1] == "true", fence: fence}, length)
}

// program is a user of the Go API, with several threads. Once it is calm, each
// must be served in every way before the program exits.
func (d *desk) program(args []string) {
	seed, err := strconv.ParseUint(args[1], 10, 64)
	orExit(err)
	client, err := peer.Dial(context.Background(), args[0])
	for errors.Is(err, peer.ErrNoPeer) {
		time.Sleep(100 * time.Millisecond)
		client, err = peer.Dial(context.Background(), args[0])
	}
	orExit(err)
	var threads sync.WaitGroup
	for i := range 2 * len(algorithms) {
		r, algorithm := rand.New(rand.NewPCG(seed, uint64(i))), algorithms[i%len(algorithms)]
		threads.Go(func() {
			for !d.calm() {
				time.Sleep(upTo(r, 300*time.Millisecond))
				patience := pick(r, time.Hour, time.Hour, upTo(r, time.Second))
				d.take(client, algorithm, pick(r, kinds()...), patience, workLength(r))
			}
			for _, k := range kinds() {
				for !d.take(client, algorithm, k, time.Hour, 0) {
					time.Sleep(upTo(r, 300*time.Millisecond))
				}
			}
		})
	}
	threads.Wait()
}

func (d *desk) calm() bool {
	_, err := os.Stat(filepath.Join(d.dir, calmFile))
	return err == nil
}

func (d *desk) take(client *peer.Client, algorithm string, k kind, patience, length time.Duration) (worked bool) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	ask := client.Lock
	if k.name == "leader" {
		ask = client.Campaign
	}
	hold, err := ask(ctx, algorithm+"-"+k.name, k.options...)
	for _, excuse := range []error{context.DeadlineExceeded, peer.ErrBusy, peer.ErrNoPeer, peer.ErrNoQuorum} {
		if errors.Is(err, excuse) {
			return false
		}
	}
	orExit(err)
	g := grant{resource: hold.Name(), shared: k.shared, fence: int64(hold.Fence())}
	if slot, ok := hold.Slot(); ok {
		g.resource += strconv.Itoa(slot)
	}
	strokes := d.work(hold.Context(), g, length)
	if err := hold.Release(); !errors.Is(err, peer.ErrLost) {
		orExit(err)
	}
	return strokes > 0
}
