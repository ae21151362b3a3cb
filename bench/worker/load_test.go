package main

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/witness"
)

// fakeLock is a real mutex or, if broken, a lock that admits everyone.
type fakeLock struct {
	mu     sync.Mutex
	broken bool
}

func (f *fakeLock) locker(job.Job, int) (locker, error) { return f, nil }

func (f *fakeLock) lock(context.Context, string) (grant, error) {
	if !f.broken {
		f.mu.Lock()
	}
	return grant{held: true}, nil
}

func (f *fakeLock) unlock(context.Context) error {
	if !f.broken {
		f.mu.Unlock()
	}
	return nil
}

func contend(t *testing.T, lock *fakeLock) (result job.Result, err error) {
	board, err := witness.Open(filepath.Join(t.TempDir(), "board"))
	if err != nil {
		t.Fatal(err)
	}
	defer board.Close()
	w := Worker{driver: lock, board: board}
	err = w.Run(job.Job{Name: "x", Clients: 4, Work: 20 * time.Millisecond, Start: time.Now(), Duration: 50 * time.Millisecond}, &result)
	return result, err
}

func TestASoundLockPassesAndEveryClientGetsATurn(t *testing.T) {
	if result, err := contend(t, &fakeLock{}); err != nil || result.Total < 4 {
		t.Fatalf("%d cycles, %v", result.Total, err)
	}
}

func TestABrokenLockIsCaught(t *testing.T) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if _, err := contend(t, &fakeLock{broken: true}); errors.Is(err, witness.ErrViolated) {
			return
		}
	}
	t.Fatal("the witness saw no overlap")
}
