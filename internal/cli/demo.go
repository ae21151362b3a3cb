package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer/internal/demo"
)

// exitInterrupted is what a shell reports after Ctrl-C.
const exitInterrupted = 128 + int(syscall.SIGINT)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "see it work: three real peers on this machine's loopback",
		UsageText: "peer demo [--keep] [bully|broadcast|central|ring]",
		Description: `Narrates an election, a contended lock, the leader's death and the takeover.
Given an algorithm, it draws one real run of that as a sequence chart.
It needs no root, key or network, and cleans up after itself.

Examples:
  peer demo
  peer demo --keep    # then try the other commands on its peers
  peer demo ring`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "keep", Usage: "leave the peers running, and say how to use and stop them"}},
		Action: runDemo,
	}
}

func runDemo(ctx context.Context, c *cli.Command) error {
	args, err := operands(c, "[ALGORITHM]")
	if err != nil {
		return err
	}
	if c.Args().Present() && !slices.Contains(demo.Charts(), args[0]) {
		return usageErrorf("unknown algorithm %q: use one of %s", args[0], strings.Join(demo.Charts(), ", "))
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// Under "peer demo | head" the peers must still be cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := untilStopped(ctx)
	defer stop()
	err = demo.Run(ctx, demo.Options{Program: program, Chart: args[0], Keep: c.Bool("keep"), Out: os.Stdout})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil, errors.Is(err, syscall.EPIPE):
		return exitWith(exitInterrupted, nil)
	}
	return exitWith(exitFailure, err)
}
