package main

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/peer/peer/bench/job"
	"github.com/peer/peer/bench/witness"
)

// The phases of a job. Clients read the phase, which is cheaper than the clock.
const (
	warming int32 = iota
	counting
	over
)

// errOver is a locker's way to say that no turn will come, since the job has ended.
var errOver = errors.New("the job is over")

// client is one loop of a job, and its counts.
type client struct {
	number                    int
	locker                    locker
	total, counted, handovers int
	waits                     []time.Duration
	finished                  time.Time
}

// Run does this host's part of a job.
func (w *Worker) Run(j job.Job, result *job.Result) (err error) {
	clients := make([]*client, j.Clients)
	for i := range clients {
		clients[i] = &client{number: j.First + i}
		if clients[i].locker, err = w.driver.locker(j, j.First+i); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), j.End().Add(patience))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var phase atomic.Int32

	time.Sleep(time.Until(j.Start))
	began := time.Now()
	if j.WarmUp == 0 {
		phase.Store(counting)
	}
	for _, c := range clients {
		group.Go(func() error {
			defer func() { c.finished = time.Now() }()
			return c.loop(ctx, &j, w.board, &phase)
		})
	}
	if j.WarmUp > 0 {
		time.Sleep(time.Until(j.Start.Add(j.WarmUp)))
		began = time.Now()
		phase.Store(counting)
	}
	time.Sleep(time.Until(j.End()))
	phase.Store(over)
	err = group.Wait()

	result.Finished = time.Now()
	for _, c := range clients {
		// A client's last cycle counts, with all its time: it may be a long stall.
		window := c.finished.Sub(began).Seconds()
		result.Total += c.total
		result.Rate += float64(c.counted*max(1, j.Floor.Batch)) / window
		result.Handovers += float64(c.handovers) / window
		result.Waits = append(result.Waits, c.waits...)
	}
	return err
}

func (c *client) loop(ctx context.Context, j *job.Job, board *witness.Board, phase *atomic.Int32) error {
	name, prefix := j.Name, []byte(j.Name+"/"+strconv.Itoa(c.number)+"/")
	prefix = append(make([]byte, 0, len(prefix)+20), prefix...)
	for ; c.total == 0 || phase.Load() != over; c.total++ {
		if j.Fresh {
			name = string(strconv.AppendInt(prefix, int64(c.total), 10))
		}
		var asked time.Time
		if j.TimeWaits {
			asked = time.Now()
		}
		g, err := c.locker.lock(ctx, name)
		if errors.Is(err, errOver) {
			return nil
		} else if err != nil {
			return err
		}
		counts := phase.Load() != warming
		if counts {
			c.counted++
			if j.TimeWaits {
				c.waits = append(c.waits, time.Since(asked))
			}
		}
		if !g.held {
			continue
		}
		handover, err := c.work(j, board, g)
		if err := errors.Join(err, c.locker.unlock(ctx)); err != nil {
			return err
		}
		if handover && counts {
			c.handovers++
		}
	}
	return nil
}

// work is the critical section.
func (c *client) work(j *job.Job, board *witness.Board, g grant) (handover bool, err error) {
	cell, holder := &board.Cells[g.choice], witness.Holder{Client: c.number, Shared: g.shared, Fence: g.fence}
	if j.Fresh {
		cell, holder.Fence = &board.Cells[c.number], 0
	}
	handover, err = cell.Enter(holder)
	if j.Work > 0 {
		for began := time.Now(); time.Since(began) < j.Work; {
			continue // a sleep this short would take far longer
		}
	}
	cell.Leave(holder)
	return handover, err
}
