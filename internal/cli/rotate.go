package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func keyCommand() *cli.Command {
	const (
		usage    = "peer key rotate [--key-file FILE] [--yes]"
		examples = `Examples:
  peer key rotate > new.key
  peer key rotate --yes --key-file new.key    # a key of your own, or to finish a rotation`
	)
	return &cli.Command{
		Name:        "key",
		Usage:       "change the cluster key",
		UsageText:   usage,
		Description: examples,
		Commands: []*cli.Command{{
			Name:      "rotate",
			Usage:     "move every member to a new key, disturbing no holder",
			UsageText: usage,
			Description: `Run it on one machine. It prints the new key, unless --key-file gives it.
Members keep it in their data directories, so they restart as before. A machine
that is off, or comes later, needs the new key in its key file.

` + examples,
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "key-file", Usage: "take the new key from `FILE`", TakesFile: true},
				yesFlag(), socketFlag(),
			},
			Action: runRotate,
		}},
	}
}

func runRotate(ctx context.Context, c *cli.Command) (err error) {
	if _, err := operands(c); err != nil {
		return err
	}
	key, path := peer.NewKey(), c.String("key-file")
	if path != "" {
		if key, err = loadKey(path, slog.Default()); err != nil {
			return err
		}
	}
	return withConsent(ctx, c, func(s *peer.Status) []string {
		lines := []string{fmt.Sprintf("This moves the cluster's %d running machines to a new key, and shuts out any that has only the old one.", len(s.Members))}
		for _, m := range s.Absent {
			lines = append(lines, fmt.Sprintf("%s is off: put the new key in its key file before it starts.", m.Name))
		}
		return lines
	}, func(ctx context.Context, client *peer.Client) error {
		// Printed first, so that no key is ever in use that nobody has.
		if path == "" {
			if err := printKey(key); err != nil {
				return err
			}
		}
		if err := client.RotateKey(ctx, key); err != nil {
			return err
		}
		notef("the key is rotated: now put the new one in every machine's key file")
		return nil
	})
}
