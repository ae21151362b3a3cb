package cli

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/supervise"
)

func onceCommand() *cli.Command {
	return &cli.Command{
		Name:      "once",
		Usage:     "run a command once in each period, on whichever machine asks first",
		UsageText: "peer once --every D [flags] NAME [--] CMD...",
		Description: `Put the same cron line on every machine. In each period of the wall clock one
of them runs CMD and exits with its status; the others exit 0 in silence. A run
that fails still counts. A run that overruns delays the next, and never overlaps it.

Examples:
  peer once --every 1h report -- ./report
  peer once --every 1d --ttl 1m backup -- restic backup /srv`,
		Flags: []cli.Flag{
			durationFlag("every", "the length `D` of a period, as in 10m, 1h or 1d"),
			&cli.BoolFlag{Name: "verbose", Usage: "say so when the period has already run"},
			ttlFlag("10s"), graceFlag(), noteFlag(), socketFlag(),
		},
		Action: runOnce,
	}
}

func runOnce(ctx context.Context, c *cli.Command) error {
	req, args, err := readRequest(c)
	if err != nil {
		return err
	}
	every := valueOf[time.Duration](c, "every")
	if every == 0 {
		return usageErrorf("--every is missing: the usage is '%s'", synopsis(c))
	}
	job, err := readJob(c, args, supervise.HoldForLeftovers, defaultTTL)
	if err != nil {
		return err
	}
	if err := job.findCommand(); err != nil {
		return err
	}
	return job.supervised(ctx, c, func() error {
		var hold *peer.Hold
		err := job.supervisor.Wait(ctx, func(ctx context.Context) (err error) {
			hold, err = await(ctx, job.client, req, func(ctx context.Context, waiting ...peer.Option) (*peer.Hold, error) {
				return job.client.Once(ctx, req.names[0], every, append(waiting, job.options...)...)
			})
			return err
		})
		switch {
		case err == nil:
			// A stale grant has used up the period, so it is reported, not tried again.
			return job.run(ctx, hold)
		case !errors.Is(err, peer.ErrAlreadyRan):
			return err
		case req.verbose:
			return exitWith(0, err)
		}
		return nil
	})
}
