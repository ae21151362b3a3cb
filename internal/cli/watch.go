package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

func watchCommand() *cli.Command {
	return &cli.Command{
		Name:      "watch",
		Usage:     "show the current state, then events as they happen",
		UsageText: "peer watch [--messages] [--json] [PATTERN]",
		Description: `Prints grants, releases, elections and changes of membership until it is stopped.
A slow reader never slows a lock: it is told how many events it missed.

Examples:
  peer watch
  peer watch --messages printer    # follow the algorithm
  peer watch --json | jq 'select(.type == "grant")'`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "messages", Usage: "add this peer's protocol messages, with their Lamport times"},
			jsonFlag(), socketFlag(),
		},
		Action: runWatch,
	}
}

func runWatch(ctx context.Context, c *cli.Command) error {
	pattern, err := patternOperand(c)
	if err != nil {
		return err
	}
	return withPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		for event, err := range client.Watch(ctx, peer.Filter{Pattern: pattern, Messages: c.Bool("messages")}) {
			if err != nil {
				return err
			}
			if err := printResult(c, &event, eventText); err != nil {
				return err
			}
		}
		return nil
	})
}

func eventText(e *peer.Event) string {
	const indent = "              "
	text := fmt.Sprintf("%s  %-8s  %s\n", e.Time.Format("15:04:05.000"), safe(string(e.Type)), safe(eventSummary(e)))
	if e.Listing == nil {
		return text
	}
	state := listingText(e.Listing)
	if len(e.Listing.Unanswered) > 0 {
		state += safe(unanswered(e.Listing)) + "\n"
	}
	var out strings.Builder
	out.WriteString(text)
	for line := range strings.Lines(state) {
		if line != "\n" {
			out.WriteString(indent + line)
		}
	}
	return out.String()
}

func eventSummary(e *peer.Event) string {
	switch {
	case e.Status != nil && e.Status.Ready:
		var names []string
		for _, member := range e.Status.Members {
			names = append(names, member.Name)
		}
		return fmt.Sprintf("epoch %d: %s; coordinator %s", e.Status.Epoch, strings.Join(names, ", "), e.Status.Coordinator)
	case e.Status != nil:
		return "not ready: " + e.Status.Reason
	case e.Message != nil:
		return messageText(e.Message)
	case e.Party != nil:
		parts := []string{who(e.Party), fmt.Sprint("token ", e.Party.Fence)}
		if e.Party.Mode == "shared" {
			parts = append(parts, e.Party.Mode)
		}
		return e.Name + "  " + strings.Join(append(parts, details(e.Party)...), ", ")
	case e.Type == peer.EventJoined || e.Type == peer.EventLeft:
		return fmt.Sprintf("%s, epoch %d", e.Name, e.Epoch)
	case e.Type == peer.EventMissed:
		return fmt.Sprintf("%d events were dropped, because this reader or a link was slow", e.Missed)
	case e.Type == peer.EventReady:
		return "this peer can grant"
	}
	return e.Reason
}

func messageText(m *peer.Message) string {
	text := fmt.Sprintf("t=%d.%d  %s -> %s  %s %s", m.Epoch, m.Clock, m.From, m.To, m.Protocol, m.Kind)
	if m.Name != "" {
		text += " " + m.Name
	}
	if m.Detail != "" {
		text += " (" + m.Detail + ")"
	}
	return text
}
