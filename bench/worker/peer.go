package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
)

// idlePattern matches no name in use, so a policy for it changes only the view.
const idlePattern = "idle/*"

type peerDriver struct{ client *peer.Client }

func connectPeer(ctx context.Context, setup job.Setup) (d peerDriver, err error) {
	if setup.Driver == job.Open {
		d.client, err = openPeer(ctx, setup.Peer)
	} else {
		d.client, err = peer.Dial(ctx, setup.Peer.Socket)
	}
	return d, err
}

func openPeer(ctx context.Context, p job.Peer) (*peer.Client, error) {
	text, err := os.ReadFile(p.KeyFile)
	if err != nil {
		return nil, err
	}
	config := peer.Config{Expect: p.Expect, DataDir: p.DataDir, Socket: p.Socket, Logger: slog.Default()}
	if config.Key, err = peer.ParseKey(text); err != nil {
		return nil, err
	}
	if p.Coordinates {
		config.Rank = 1
	}
	return peer.Open(ctx, config)
}

// Join times a new peer from Open until it can grant, and takes it out again.
func (*Worker) Join(p job.Peer, took *time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	client, err := openPeer(ctx, p)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.WaitReady(ctx); err != nil {
		return err
	}
	*took = time.Since(began)
	return client.Leave(ctx)
}

func (d peerDriver) locker(j job.Job, client int) (locker, error) {
	return &peerLocker{client: d.client, op: j.Op, size: j.Size, number: client, shared: reads(j, client)}, nil
}

func reads(j job.Job, client int) bool { return j.Op == job.Shared && (j.Fresh || client > 0) }

// nameSet is the names of an any or an all. Clients list them in different orders.
func nameSet(name string, size, client int) []string {
	names := make([]string, size)
	for i := range names {
		names[(i+client)%size] = name + "/" + strconv.Itoa(i)
	}
	return names
}

// nextAlgorithm alternates, so that each policy differs from the one before.
func nextAlgorithm(last *peer.Algorithm) peer.Algorithm {
	if *last == peer.Ring {
		*last = peer.Central
	} else {
		*last = peer.Ring
	}
	return *last
}

type peerLocker struct {
	client       *peer.Client
	op           job.Op
	size, number int
	shared       bool
	algorithm    peer.Algorithm
	hold         *peer.Hold
	booking      peer.Booking
}

func (l *peerLocker) lock(ctx context.Context, name string) (grant, error) {
	switch l.op {
	case job.Lock:
		return l.keep(l.client.Lock(ctx, name))
	case job.Shared:
		if l.shared {
			return l.keep(l.client.Lock(ctx, name, peer.Shared()))
		}
		return l.keep(l.client.Lock(ctx, name))
	case job.Slots:
		g, err := l.keep(l.client.Lock(ctx, name, peer.Slots(l.size)))
		if err == nil {
			g.choice, _ = l.hold.Slot()
		}
		return g, err
	case job.Any:
		names := nameSet(name, l.size, l.number)
		g, err := l.keep(l.client.LockAny(ctx, names))
		if err == nil {
			g.choice = (slices.Index(names, l.hold.Name()) + l.size - l.number%l.size) % l.size
		}
		return g, err
	case job.All:
		return l.keep(l.client.LockAll(ctx, nameSet(name, l.size, l.number)))
	case job.Try:
		return l.keep(l.client.TryLock(ctx, name))
	case job.TryBusy:
		return grant{}, l.tryBusy(ctx, name)
	case job.Book:
		var err error
		l.booking, err = l.client.Acquire(ctx, name)
		return grant{held: true, fence: int64(l.booking.Fence)}, err
	case job.Once:
		return l.keep(l.client.Once(ctx, name, time.Hour))
	case job.List:
		listing, err := l.client.Locks(ctx, "")
		if err == nil && len(listing.Locks) < l.size {
			err = fmt.Errorf("%d of %d names are listed", len(listing.Locks), l.size)
		}
		return grant{}, err
	case job.Watch:
		return grant{}, l.awaitState(ctx)
	case job.NewView:
		if err := l.client.SetPolicy(ctx, idlePattern, nextAlgorithm(&l.algorithm)); err != nil {
			return grant{}, err
		}
		return l.keep(l.client.Lock(ctx, name))
	}
	return grant{}, fmt.Errorf("the Go API has no operation %q", l.op)
}

func (l *peerLocker) keep(hold *peer.Hold, err error) (grant, error) {
	if err != nil {
		return grant{}, err
	}
	l.hold = hold
	return grant{held: true, shared: l.shared, fence: int64(hold.Fence())}, nil
}

// awaitState is apart from lock, where its loop would cost every operation two allocations.
func (l *peerLocker) awaitState(ctx context.Context) error {
	for _, err := range l.client.Watch(ctx, peer.Filter{}) {
		return err
	}
	return errors.New("the watch ended with no state")
}

func (l *peerLocker) tryBusy(ctx context.Context, name string) error {
	hold, err := l.client.TryLock(ctx, name)
	switch {
	case errors.Is(err, peer.ErrBusy):
		return nil
	case err == nil:
		return errors.Join(errTookBusy, hold.Release())
	}
	return err
}

func (l *peerLocker) unlock(ctx context.Context) error {
	if l.op == job.Book {
		return l.client.ReleaseBooking(ctx, l.booking.Name, l.booking.Fence)
	}
	return l.hold.Release()
}
