package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func leaderCommand() *cli.Command {
	return &cli.Command{
		Name:      "leader",
		Usage:     "print who leads an election",
		UsageText: "peer leader [--watch] [--json] NAME",
		Description: `Prints the leader's machine and, after a tab, the value it published with 'elect --value'.
Exits 1 if nobody leads. With --watch, that is a line that says (none).

Examples:
  peer leader scheduler
  psql -h "$(peer leader database | cut -f2)"
  peer leader --watch scheduler`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "watch", Usage: "keep running, and print a line at each change"},
			jsonFlag(), socketFlag(),
		},
		Action: runLeader,
	}
}

func runLeader(ctx context.Context, c *cli.Command) error {
	name, err := nameOperand(c)
	if err != nil {
		return err
	}
	if !c.Bool("watch") {
		return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
			leader, err := client.Leader(ctx, name)
			if err != nil {
				return err
			}
			return printResult(c, &leader, leaderText)
		})
	}
	return withPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		for leader, err := range client.WatchLeader(ctx, name) {
			if err != nil {
				return err
			}
			if err := printResult(c, leader, leaderText); err != nil {
				return err
			}
		}
		return nil
	})
}

func leaderText(leader *peer.Party) string {
	switch {
	case leader == nil:
		return "(none)\n"
	case leader.Value == "":
		return safe(leader.Machine) + "\n"
	}
	return safe(leader.Machine) + "\t" + safe(leader.Value) + "\n"
}
