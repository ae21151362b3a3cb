package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func listingCommand() *cli.Command {
	return &cli.Command{
		Name:      "locks",
		Usage:     "show who holds and awaits what, across the cluster",
		UsageText: "peer locks [--json] [PATTERN]",
		Description: `Lists each name's holders, then its waiters in order; elections follow.

Examples:
  peer locks
  peer locks 'board-*'
  peer locks --json | jq -r '.locks[].holders[].machine'`,
		Flags:  []cli.Flag{jsonFlag(), socketFlag()},
		Action: runListing,
	}
}

func runListing(ctx context.Context, c *cli.Command) error {
	pattern, err := patternOperand(c)
	if err != nil {
		return err
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		listing, err := client.Locks(ctx, pattern)
		if err != nil {
			return err
		}
		if err := printResult(c, &listing, listingText); err != nil {
			return err
		}
		if len(listing.Unanswered) > 0 {
			notef("%s", unanswered(&listing))
		} else if len(listing.Locks)+len(listing.Elections) == 0 {
			hint(c, "nothing is held or awaited")
		}
		return nil
	})
}

func unanswered(l *peer.Listing) string {
	return "no answer from " + strings.Join(l.Unanswered, ", ") + ": holders and waiters there may be missing"
}

func listingText(l *peer.Listing) string {
	var tables []string
	if len(l.Locks) > 0 {
		rows := [][]string{{"NAME", "MODE", "ALGORITHM", "STATE", "WHO", "AGE", "TOKEN", "DETAILS"}}
		for _, lock := range l.Locks {
			for _, p := range lock.Holders {
				rows = append(rows, partyRow(&p, lock.Name, modeText(&lock, &p), lock.Algorithm.String(), "held"))
			}
			for i, p := range lock.Waiters {
				rows = append(rows, partyRow(&p, lock.Name, modeText(&lock, &p), lock.Algorithm.String(), fmt.Sprint("waiting #", i+1)))
			}
		}
		tables = append(tables, table(rows))
	}
	if len(l.Elections) > 0 {
		rows := [][]string{{"ELECTION", "STATE", "WHO", "AGE", "TOKEN", "DETAILS"}}
		for _, election := range l.Elections {
			for _, p := range election.Holders {
				rows = append(rows, partyRow(&p, election.Name, "leader"))
			}
			for _, p := range election.Waiters {
				rows = append(rows, partyRow(&p, election.Name, "candidate"))
			}
		}
		tables = append(tables, table(rows))
	}
	return strings.Join(tables, "\n")
}

func modeText(lock *peer.Lock, p *peer.Party) string {
	if p.Mode == lock.Mode && lock.Slots > 0 {
		return count(lock.Slots, "slot")
	}
	return p.Mode
}

func partyRow(p *peer.Party, first ...string) []string {
	token := "-"
	if p.Fence != 0 {
		token = fmt.Sprint(p.Fence)
	}
	return append(first, who(p), brief(p.Age.Duration()), token, strings.Join(details(p), ", "))
}

// details lists what only some parties have.
func details(p *peer.Party) []string {
	var parts []string
	if p.Slot != nil {
		parts = append(parts, fmt.Sprint("slot ", *p.Slot))
	}
	if p.Rank != nil {
		parts = append(parts, fmt.Sprint("rank ", *p.Rank))
	}
	if p.Value != "" {
		parts = append(parts, "value "+p.Value)
	}
	if p.Left != nil {
		parts = append(parts, brief(p.Left.Duration())+" left")
	} else if p.Booking && p.Fence != 0 {
		parts = append(parts, "until released")
	}
	if !p.Up {
		parts = append(parts, "machine down")
	} else if p.Booking {
		parts = append(parts, "machine up")
	}
	if p.Note != "" {
		parts = append(parts, "note: "+p.Note)
	}
	return parts
}
