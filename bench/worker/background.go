package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/witness"
)

var errTookBusy = fmt.Errorf("%w: a try took a name that another host holds", witness.ErrViolated)

// StartBackground returns once the names are held and the watchers are watching.
func (w *Worker) StartBackground(b job.Background, _ *job.None) error {
	d, ok := w.driver.(peerDriver)
	if !ok {
		return errors.New("only the Go API keeps holds in the background")
	}
	holds := make([]*peer.Hold, b.Holds)
	watching, stopWatching := context.WithCancel(context.Background())
	w.endBackground = func() error {
		stopWatching()
		return releaseAll(holds)
	}
	ctx, cancel := context.WithTimeout(watching, patience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(256)
	for i := range holds {
		name := b.Name
		if i > 0 {
			name += "/" + strconv.Itoa(i)
		}
		group.Go(func() (err error) {
			holds[i], err = d.client.Lock(ctx, name)
			return err
		})
	}
	for range b.Watchers {
		group.Go(func() error {
			err := startWatch(watching, d.client)
			// The last background's watches count until the peer has seen them hang up.
			for errors.Is(err, peer.ErrLimit) && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
				err = startWatch(watching, d.client)
			}
			return err
		})
	}
	return group.Wait()
}

// StopBackground ends it all, and fails if any hold had been lost.
func (w *Worker) StopBackground(_ job.None, _ *job.None) error { return w.endBackground() }

// startWatch returns at the first event, and reads the rest until ctx ends.
func startWatch(ctx context.Context, client *peer.Client) error {
	first := make(chan error, 1)
	go func() {
		for _, err := range client.Watch(ctx, peer.Filter{}) {
			select {
			case first <- err:
			default:
			}
		}
	}()
	return <-first
}

func releaseAll(holds []*peer.Hold) error {
	var lost int
	var cause error
	for _, hold := range holds {
		if hold == nil {
			continue
		}
		if err := hold.Release(); err != nil {
			lost, cause = lost+1, err
		}
	}
	if lost > 0 {
		return fmt.Errorf("%d of %d holds were lost: %w", lost, len(holds), cause)
	}
	return nil
}
