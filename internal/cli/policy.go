package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func policyCommand() *cli.Command {
	return &cli.Command{
		Name:      "policy",
		Usage:     "choose the algorithm for names, across the cluster",
		UsageText: "peer policy set PATTERN broadcast|central|ring\npeer policy list [--json]\npeer policy unset PATTERN",
		Description: `A name that no pattern matches uses broadcast. Of several patterns, the one with the most
literal characters wins. A change is safe while names are held or awaited.

Examples:
  peer policy set 'job-*' central
  peer policy list
  peer policy unset 'job-*'`,
		Commands: []*cli.Command{
			{
				Name:        "set",
				Usage:       "use an algorithm for the names that match a glob",
				UsageText:   "peer policy set PATTERN broadcast|central|ring",
				Description: "Examples:\n  peer policy set 'job-*' central\n  peer policy set printer ring",
				Flags:       []cli.Flag{socketFlag()},
				Action:      runPolicySet,
			},
			{
				Name:        "list",
				Usage:       "show the policies",
				UsageText:   "peer policy list [--json]",
				Description: "Examples:\n  peer policy list\n  peer policy list --json | jq -r '.[].pattern'",
				Flags:       []cli.Flag{jsonFlag(), socketFlag()},
				Action:      runPolicyList,
			},
			{
				Name:        "unset",
				Usage:       "remove the policy with exactly this pattern",
				UsageText:   "peer policy unset PATTERN",
				Description: "Examples:\n  peer policy unset 'job-*'",
				Flags:       []cli.Flag{socketFlag()},
				Action:      runPolicyUnset,
			},
		},
	}
}

func runPolicySet(ctx context.Context, c *cli.Command) error {
	args, err := operands(c, "PATTERN", "the algorithm")
	if err != nil {
		return err
	}
	if err := peer.CheckPattern(args[0]); err != nil {
		return err
	}
	var algorithm peer.Algorithm
	if err := algorithm.UnmarshalText([]byte(args[1])); err != nil {
		return exitWith(exitUsage, err)
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		return client.SetPolicy(ctx, args[0], algorithm)
	})
}

func runPolicyUnset(ctx context.Context, c *cli.Command) error {
	args, err := operands(c, "PATTERN")
	if err != nil {
		return err
	}
	if err := peer.CheckPattern(args[0]); err != nil {
		return err
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		return client.UnsetPolicy(ctx, args[0])
	})
}

func runPolicyList(ctx context.Context, c *cli.Command) error {
	if _, err := operands(c); err != nil {
		return err
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		policies, err := client.Policies(ctx)
		if err != nil {
			return err
		}
		if len(policies) == 0 {
			hint(c, "no policies: every name uses %v", peer.Broadcast)
		}
		return printResult(c, policies, policiesText)
	})
}

func policiesText(policies []peer.Policy) string {
	if len(policies) == 0 {
		return ""
	}
	rows := [][]string{{"PATTERN", "ALGORITHM"}}
	for _, policy := range policies {
		rows = append(rows, []string{policy.Pattern, policy.Algorithm.String()})
	}
	return table(rows)
}
