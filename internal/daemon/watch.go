package daemon

import (
	"context"
	"iter"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/clock"
	"github.com/peer/peer/internal/inspect"
)

const (
	maxWatches = 256
	// maxQueuedEvents and maxQueuedStates bound what waits for one slow reader.
	// A state can be large, so few may wait.
	maxQueuedEvents = 4096
	maxQueuedStates = 8
)

// watcher is the queue between the engine and one reader. The daemon's mutex guards it.
type watcher struct {
	queue  []inspect.Event
	states int
	missed uint64 // since the queue overflowed
	wake   chan struct{}
	stop   func(clock.Instant)
}

func (w *watcher) add(event inspect.Event) {
	if event.Type == api.EventState {
		w.states++
	}
	if w.missed > 0 || len(w.queue) >= maxQueuedEvents || w.states > maxQueuedStates {
		w.missed++
		return
	}
	event.Time = time.Now()
	w.queue = append(w.queue, event)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Watch implements local.Peer.
func (d *Daemon) Watch(ctx context.Context, caller *api.Caller, filter api.Filter) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		err := d.watches.Take(caller)
		if err == nil {
			defer d.watches.Return(caller)
			err = d.watch(ctx, filter, func(event api.Event) bool { return yield(event, nil) })
		}
		if err != nil {
			yield(api.Event{}, err)
		}
	}
}

// watch returns nil only if deliver has asked for no more.
func (d *Daemon) watch(ctx context.Context, filter api.Filter, deliver func(api.Event) bool) error {
	w := &watcher{wake: make(chan struct{}, 1)}
	defer func() {
		if w.stop != nil && d.enter() {
			w.stop(d.now)
			d.leave()
		}
	}()
	for {
		events, err := d.takeEvents(w, filter)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := ctx.Err(); err != nil {
				return err
			}
			if event.Status != nil {
				event.Status = new(*event.Status)
				addDiscovery(event.Status, d.discovery.Report())
			}
			if !deliver(event.Complete()) {
				return nil
			}
		}
		if len(events) > 0 {
			continue
		}
		select {
		case <-w.wake:
		case <-d.halted:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeEvents empties the queue. After an overflow it has the engine start afresh, with a state.
func (d *Daemon) takeEvents(w *watcher, filter api.Filter) (events []inspect.Event, err error) {
	if !d.enter() {
		return nil, d.errHalted()
	}
	defer d.leave()
	if w.missed > 0 {
		w.stop(d.now)
		events = append(w.queue, inspect.Event{Time: time.Now(), Type: api.EventMissed, Missed: w.missed})
		*w = watcher{wake: w.wake}
		return events, nil
	}
	if w.stop == nil {
		w.stop, err = d.engine.Watch(d.now, filter, w.add)
	}
	events, w.queue, w.states = w.queue, nil, 0
	return events, err
}
