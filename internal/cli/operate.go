package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func leaveCommand() *cli.Command {
	return &cli.Command{
		Name:      "leave",
		Usage:     "take this machine out of the cluster for good",
		UsageText: "peer leave [--yes]",
		Description: `Stops this machine's holders, gives up its vote, and ends its peer.
For a reboot or an upgrade, just stop the peer: it keeps its vote.

Examples:
  peer leave
  peer leave --yes`,
		Flags: []cli.Flag{yesFlag(), socketFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			if _, err := operands(c); err != nil {
				return err
			}
			return withConsent(ctx, c, func(s *peer.Status) []string {
				return []string{
					fmt.Sprintf("This takes %s out of the cluster for good.", s.Name),
					"Commands that hold a lock or lead here are stopped, it gives up any vote, and its peer exits.",
				}
			}, func(ctx context.Context, client *peer.Client) error { return client.Leave(ctx) })
		},
	}
}

func forgetCommand() *cli.Command {
	return &cli.Command{
		Name:      "forget",
		Usage:     "drop a voter that will never return",
		UsageText: "peer forget [--yes] NODE",
		Description: `NODE is the name or the id of a voter that 'peer status' shows as absent.
It needs a quorum. If a majority is gone for good, see 'peer help recover'.

Examples:
  peer forget old-server
  peer forget --yes 5f1c09a2b7d3e846`,
		Flags: []cli.Flag{yesFlag(), socketFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			args, err := operands(c, "NODE")
			if err != nil {
				return err
			}
			if args[0] == "" {
				return usageErrorf("NODE is empty: give a name or id from 'peer status'")
			}
			return withConsent(ctx, c, func(*peer.Status) []string {
				return []string{
					fmt.Sprintf("This takes the vote away from %s, for good.", args[0]),
					"With fewer voters the cluster may bear fewer failures, until another machine joins.",
				}
			}, func(ctx context.Context, client *peer.Client) error { return client.Forget(ctx, args[0]) })
		},
	}
}

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:      "recover",
		Usage:     "restart a cluster whose majority is gone for good",
		UsageText: "peer recover [--floor TOKEN] [--yes]",
		Description: `Run it on one surviving machine only, and only if the lost voters are off and stay off.
If they are merely cut off, they go on granting, and a name can have two holders.

Examples:
  peer recover
  peer recover --floor 103079215107    # the highest token that your resources have seen`,
		Flags: []cli.Flag{fenceFlag("floor", "make every new token larger than `TOKEN`"), yesFlag(), socketFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			if _, err := operands(c); err != nil {
				return err
			}
			return withConsent(ctx, c, func(s *peer.Status) []string {
				return []string{
					fmt.Sprintf("This makes %s the sole voter of a new cluster, with the state that it last saw.", s.Name),
					"It grants again once the longest lease and ttl have run out. Run this on no other machine.",
					"If the other voters are only cut off, and not gone for good, A NAME CAN HAVE TWO HOLDERS.",
				}
			}, func(ctx context.Context, client *peer.Client) error {
				return client.Recover(ctx, valueOf[peer.Fence](c, "floor"))
			})
		},
	}
}

func yesFlag() cli.Flag {
	return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first"}
}

// withConsent says what will happen, asks unless --yes was given, and then acts.
func withConsent(ctx context.Context, c *cli.Command, explain func(*peer.Status) []string, act func(context.Context, *peer.Client) error) error {
	var status peer.Status
	err := askPeer(ctx, c, func(ctx context.Context, client *peer.Client) (err error) {
		status, err = client.Status(ctx)
		return err
	})
	if err != nil {
		return err
	}
	lines := explain(&status)
	if !c.Bool("yes") && !isTerminal(os.Stdin) {
		return usageErrorf("%s There is no terminal to ask on: add --yes to go ahead.", lines[0])
	}
	for _, line := range lines {
		fmt.Fprintln(os.Stderr, safe(line))
	}
	if !c.Bool("yes") && !agrees() {
		return exitWith(exitNo, errors.New("nothing was changed"))
	}
	return withPeer(ctx, c, act)
}

func agrees() bool {
	fmt.Fprint(os.Stderr, "Go ahead? [y/N] ")
	answers := bufio.NewScanner(os.Stdin)
	if !answers.Scan() {
		fmt.Fprintln(os.Stderr)
	}
	answer := strings.ToLower(strings.TrimSpace(answers.Text()))
	return answer == "y" || answer == "yes"
}
