package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/supervise"
)

const (
	// A failed command keeps its machine out of the election for firstBackOff, then
	// twice as long each time, up to longestBackOff. A run that long clears the record.
	firstBackOff   = time.Second
	longestBackOff = time.Minute
	// retryPause spaces attempts that failed at once.
	retryPause = 100 * time.Millisecond
)

func electCommand() *cli.Command {
	return &cli.Command{
		Name:      "elect",
		Usage:     "run a command while this machine leads",
		UsageText: "peer elect [flags] NAME [--] CMD...",
		Description: `The highest rank that stands for NAME leads and runs CMD. When it is deposed or
cut off, it stops CMD and stands again. When CMD exits, it resigns and exits with
CMD's status. With --restart or --check, a CMD that fails is tried again after a
growing pause, in which another machine leads.

Examples:
  peer elect scheduler --rank 10 -- ./scheduler
  peer elect web --no-preempt --value 10.0.0.5:80 -- ./serve
  peer elect db --check 'pg_isready -q' -- ./promote-and-wait`,
		Flags: []cli.Flag{
			rankFlag("stand with rank `N` (default: the peer's)"),
			&cli.BoolFlag{Name: "no-preempt", Usage: "leave a sitting leader of lower rank alone"},
			&cli.StringFlag{Name: "value", Usage: "publish `TEXT`, such as an address, for 'peer leader'"},
			&cli.StringFlag{Name: "check", Usage: "stand and lead only while the shell line `CMD` exits 0"},
			durationFlag("check-interval", "pause for `D` between checks (default: 1s)"),
			durationFlag("check-timeout", "fail a check that takes longer than `D` (default: 5s)"),
			&cli.BoolFlag{Name: "restart", Usage: "when CMD fails, back off and stand again (default with --check)"},
			&cli.BoolFlag{Name: "verbose", Usage: "say who leads while waiting, and when this machine does"},
			ttlFlag("the peer's lease"), graceFlag(), noteFlag(), socketFlag(),
		},
		Action: runElect,
	}
}

// candidate stands in one election, term after term.
type candidate struct {
	*job
	req     *request
	health  *health
	restart bool
	backOff time.Duration
}

func runElect(ctx context.Context, c *cli.Command) error {
	req, args, err := readRequest(c)
	if err != nil {
		return err
	}
	job, err := readJob(c, args, supervise.StopLeftovers, 0)
	if err != nil {
		return err
	}
	job.options = append(job.options, peer.Value(c.String("value")))
	if c.IsSet("rank") {
		job.options = append(job.options, peer.WithRank(valueOf[peer.Rank](c, "rank")))
	}
	if c.Bool("no-preempt") {
		job.options = append(job.options, peer.NoPreempt())
	}
	e := &candidate{job: job, req: req, restart: c.Bool("restart") || (c.IsSet("check") && !c.IsSet("restart"))}
	if e.health, err = readHealth(c, job, req.names[0]); err != nil {
		return err
	}
	if err := job.findCommand(); err != nil {
		return err
	}
	return job.supervised(ctx, c, func() error {
		for {
			pause, err := e.term(ctx)
			if pause == resign {
				return err
			}
			if err := e.supervisor.Wait(ctx, func(ctx context.Context) error { return sleep(ctx, pause) }); err != nil {
				return err
			}
		}
	})
}

// resign, in place of a pause, says that there is no next term.
const resign time.Duration = -1

// term stands once, and leads if elected. It returns the pause before standing again.
func (e *candidate) term(ctx context.Context) (pause time.Duration, err error) {
	if err := e.supervisor.Wait(ctx, e.health.waitUntilWell); err != nil {
		return resign, err
	}
	well, stopChecking := e.health.whileWell(ctx)
	defer stopChecking()

	var hold *peer.Hold
	err = e.supervisor.Wait(well, func(ctx context.Context) (err error) {
		hold, err = e.campaign(ctx)
		return err
	})
	if _, signalled := errors.AsType[*supervise.SignalError](err); !signalled && well.Err() != nil {
		if hold != nil {
			_ = hold.Release() // if this fails, the hold is gone anyway
		}
		return e.health.interval, nil
	}
	if err != nil {
		return resign, err
	}

	if e.req.verbose {
		notef("leading %v with token %d", e.req, hold.Fence())
	}
	began := time.Now()
	err = e.run(well, hold)
	switch {
	case e.supervisor.Terminated():
		return resign, err
	case errors.Is(err, peer.ErrLost):
		notef("%v", err)
		return 0, nil
	case errors.Is(err, supervise.ErrStale):
		return retryPause, nil
	case well.Err() != nil:
		return e.health.interval, nil
	case err == nil || !e.restart || e.supervisor.AskedToEnd(statusOf(err)):
		return resign, err
	}
	if time.Since(began) >= longestBackOff {
		e.backOff = 0
	}
	e.backOff = min(cmp.Or(2*e.backOff, firstBackOff), longestBackOff)
	if text := err.Error(); text != "" {
		notef("%s", text)
	}
	notef("%s failed with status %d: resigned from %v, standing again in %v", e.command.Args[0], statusOf(withJobStatus(err)), e.req, e.backOff)
	return e.backOff, nil
}

// campaign waits to be elected, also across a restart of the local peer.
func (e *candidate) campaign(ctx context.Context) (*peer.Hold, error) {
	for told := false; ; told = true {
		hold, err := await(ctx, e.client, e.req, func(ctx context.Context, waiting ...peer.Option) (*peer.Hold, error) {
			return e.client.Campaign(ctx, e.req.names[0], append(waiting, e.options...)...)
		})
		if !errors.Is(err, peer.ErrNoPeer) || ctx.Err() != nil {
			return hold, err
		}
		if !told {
			notef("the local peer has gone: standing for %v again when it is back", e.req)
		}
		if err := sleep(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
