package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/supervise"
)

const (
	// defaultTTL lets a command ride out a switch's reboot or a restart of its peer.
	defaultTTL = 10 * time.Second
	// mostStaleGrants bounds how often one lock is granted, and is gone again before the command can start.
	mostStaleGrants = 10
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:  "lock",
		Usage: "run a command under a lock, as flock(1) does on one machine",
		UsageText: "peer lock [flags] NAME [--] CMD...\n" +
			"peer lock [flags] NAME -c STRING\n" +
			"peer lock [flags] --any A,B,C | --all A,B [--] CMD...",
		Description: `CMD gets PEER_LOCK, PEER_FENCE and, with --slots, PEER_SLOT. If the lock is
lost, CMD and all that it started are stopped before anyone else can have it.

The exit status is CMD's own, or: 1 someone else has it, 64 wrong usage,
68 no peer or no quorum, 69 CMD cannot be started, 75 the lock was lost.

Examples:
  peer lock backup-disk -- restic backup /home
  peer lock -n deploy -c 'make build && make deploy'
  peer lock --slots 4 -w 10m licence -- ./simulate
  peer lock --any board1,board2 -- sh -c 'flash "$PEER_LOCK"'`,
		Flags: append(append(waitFlags(), poolFlags()...),
			namesFlag("all", "in place of NAME, all of `A,B` or none"),
			&cli.BoolFlag{Name: "exclusive", Aliases: []string{"x", "e"}, Usage: "hold it alone (the default)"},
			&cli.BoolFlag{Name: "shared", Aliases: []string{"s"}, Usage: "hold it together with others who say -s"},
			&cli.BoolFlag{Name: "close", Aliases: []string{"o"}, Usage: "release when CMD exits, even if it leaves processes running"},
			&cli.StringFlag{Name: "command", Aliases: []string{"c"}, Usage: "in place of CMD, run `STRING` with $SHELL"},
			ttlFlag("10s"), graceFlag(), noteFlag(), socketFlag(),
		),
		Action: runLock,
	}
}

func runLock(ctx context.Context, c *cli.Command) error {
	req, args, err := readRequest(c)
	if err = cmp.Or(err, exclusive(c, "exclusive", "shared"), exclusive(c, "shared", "slots")); err != nil {
		return err
	}
	if c.IsSet("command") {
		if len(args) > 0 {
			return usageErrorf("unexpected argument %q: -c takes one string, so quote the whole command line", args[0])
		}
		args = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", c.String("command")}
	}
	leftovers := supervise.HoldForLeftovers
	if c.Bool("close") {
		leftovers = supervise.LeaveLeftovers
	}
	job, err := readJob(c, args, leftovers, defaultTTL)
	if err != nil {
		return err
	}
	if c.Bool("shared") {
		job.options = append(job.options, peer.Shared())
	}
	return job.supervised(ctx, c, func() error { return lockAndRun(ctx, job, req) })
}

// lockAndRun queues again if the grant went stale, as it can for a waiter that was frozen.
func lockAndRun(ctx context.Context, job *job, req *request) (err error) {
	take := func(ctx context.Context, waiting ...peer.Option) (*peer.Hold, error) {
		options := append(waiting, job.options...)
		switch {
		case req.any:
			return job.client.LockAny(ctx, req.names, options...)
		case req.all:
			return job.client.LockAll(ctx, req.names, options...)
		}
		return job.client.Lock(ctx, req.names[0], options...)
	}
	giveUp := time.Now().Add(req.limit)
	for range mostStaleGrants {
		var hold *peer.Hold
		if err = job.supervisor.Wait(ctx, func(ctx context.Context) (err error) {
			hold, err = await(ctx, job.client, req, take)
			return err
		}); err != nil {
			return err
		}
		if req.verbose {
			notef("running %s under %s with token %d", job.command.Args[0], heldNames(hold), hold.Fence())
		}
		if err = job.run(ctx, hold); !errors.Is(err, supervise.ErrStale) {
			break
		}
		if req.limit > 0 {
			req.limit = time.Until(giveUp)
			req.try = req.limit <= 0
		}
	}
	return err
}
