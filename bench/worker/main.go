// Worker takes locks on one host, through one driver, as the benchmark tells it to.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"runtime/pprof"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/witness"
)

// patience bounds every wait: for a server to start, and for a job to end.
const patience = 60 * time.Second

// A driver makes the locker of one of a job's clients.
type driver interface {
	locker(j job.Job, client int) (locker, error)
}

// A locker takes and releases one lock at a time.
type locker interface {
	lock(ctx context.Context, name string) (grant, error)
	unlock(ctx context.Context) error
}

// grant is what the witness needs to know about a lock.
type grant struct {
	// held is false if there is nothing to witness or to release.
	held, shared bool
	fence        int64
	// choice is which slot, or which of several names.
	choice int
}

func connect(ctx context.Context, setup job.Setup) (driver, error) {
	switch setup.Driver {
	case job.Dial, job.Open:
		return connectPeer(ctx, setup)
	case job.Command:
		return commandDriver{setup.Peer.Socket}, nil
	case job.Redis:
		return connectRedis(ctx, setup.Hosts[0])
	case job.Redlock:
		return connectRedlock(ctx, setup.Hosts)
	case job.Etcd:
		return connectEtcd(ctx, setup.Hosts)
	case job.ZooKeeper:
		return connectZooKeeper(ctx, setup.Hosts)
	case job.FloorOpen:
		return openFloor(setup)
	case job.FloorDial:
		return dialFloor(setup.Peer.Socket)
	}
	return nil, fmt.Errorf("no driver %q", setup.Driver)
}

// retry calls f until it succeeds, as a server starts.
func retry(ctx context.Context, f func() error) error {
	for {
		err := f()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Worker has the methods that the benchmark calls.
type Worker struct {
	driver  driver
	board   *witness.Board
	profile *os.File
	// endBackground is set between StartBackground and StopBackground.
	endBackground func() error
}

// StartProfile begins a CPU profile in a file.
func (w *Worker) StartProfile(path string, _ *job.None) (err error) {
	if w.profile, err = os.Create(path); err != nil {
		return err
	}
	return pprof.StartCPUProfile(w.profile)
}

// StopProfile completes the file.
func (w *Worker) StopProfile(_ job.None, _ *job.None) error {
	pprof.StopCPUProfile()
	return w.profile.Close()
}

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

func serve() (err error) {
	var setup job.Setup
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &setup) != nil {
		return errors.New("this program is started by scripts/bench")
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var w Worker
	if w.board, err = witness.Open(setup.Board); err != nil {
		return err
	}
	if w.driver, err = connect(ctx, setup); err != nil {
		return err
	}
	if err := rpc.Register(&w); err != nil {
		return err
	}
	listener, err := net.Listen("unix", setup.Control)
	if err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	rpc.ServeConn(conn)
	return nil
}
