package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/doctor"
)

// redialEvery is how often status --wait looks for a peer that has not started yet.
const redialEvery = 20 * time.Millisecond

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "show the cluster, and exit 0 if this peer can grant",
		UsageText: "peer status [--wait D] [--json]",
		Description: `Exits 68 if no peer runs here or it cannot grant, and says why.

Examples:
  peer status
  peer status --wait 30 >/dev/null && ./needs-locks
  peer status --json | jq -r '.members[].name'`,
		Flags: []cli.Flag{
			parsedFlag("wait", "wait up to `D` for the peer to start and be ready", parseDuration, "w"),
			jsonFlag(), socketFlag(),
		},
		Action: runStatus,
	}
}

func runStatus(ctx context.Context, c *cli.Command) error {
	if _, err := operands(c); err != nil {
		return err
	}
	if limit := valueOf[time.Duration](c, "wait"); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit+lookupTimeout)
		defer cancel()
		waitUntilReady(ctx, c, limit)
	}
	return askPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		if err := printResult(c, &status, statusText); err != nil || status.Ready {
			return err
		}
		return exitWith(exitUnavailable, fmt.Errorf("not ready: %s", status.Reason))
	})
}

// waitUntilReady reports nothing: the question asked after it finds whatever is wrong.
func waitUntilReady(ctx context.Context, c *cli.Command, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ctx.Err() == nil {
		client, err := peer.Dial(ctx, c.String("socket"))
		if err == nil {
			_, err = client.WaitReady(ctx)
			client.Close()
		}
		if !errors.Is(err, peer.ErrNoPeer) {
			return
		}
		time.Sleep(redialEvery)
	}
}

func statusText(s *peer.Status) string {
	var out strings.Builder
	out.WriteString(safe(headline(s)) + "\n")
	if len(s.Members)+len(s.Absent) > 0 {
		rows := [][]string{{"NAME", "ADDRESS", "RANK", "ROUND TRIP", "NODE", "ROLE"}}
		for _, m := range s.Members {
			rows = append(rows, memberRow(&m, roles(s, &m)))
		}
		for _, m := range s.Absent {
			rows = append(rows, memberRow(&m, "voter, ABSENT"))
		}
		out.WriteString("\n" + table(rows))
	}
	if text := doctor.Resilience(s); text != "" {
		out.WriteString("\n" + safe(text) + "\n")
	}
	for _, warning := range s.Warnings {
		out.WriteString("warning: " + safe(warning) + "\n")
	}
	return out.String()
}

func headline(s *peer.Status) string {
	if !s.Ready {
		return s.Name + " is not ready"
	}
	return fmt.Sprintf("%s is ready: %s, epoch %d, lease %s", s.Name, count(len(s.Members), "machine"), s.Epoch, brief(s.Lease.Duration()))
}

func memberRow(m *peer.Member, role string) []string {
	trip := "-"
	switch {
	case m.Self:
		trip = "(this one)"
	case m.Relayed:
		trip = brief(m.RoundTrip.Duration()) + ", relayed"
	case m.RoundTrip > 0:
		trip = brief(m.RoundTrip.Duration())
	}
	return []string{m.Name, cmp.Or(m.Address, "-"), fmt.Sprint(m.Rank), trip, m.Node, role}
}

func roles(s *peer.Status, m *peer.Member) string {
	role := "member"
	if m.Voter {
		role = "voter"
	}
	if m.Name == s.Coordinator {
		role += ", coordinator"
	}
	return role
}
