package cli

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// answerTimeout bounds a question, or a change that waits for no holder.
const answerTimeout = 15 * time.Second

// socketFlag belongs on every command that talks to a peer.
func socketFlag() cli.Flag {
	return &cli.StringFlag{Name: "socket", Sources: cli.EnvVars("PEER_SOCKET"), Usage: "reach the local peer at `PATH`"}
}

// dial connects to this machine's peer. The caller closes the client.
func dial(ctx context.Context, c *cli.Command) (*peer.Client, error) {
	return peer.Dial(ctx, c.String("socket"))
}

// withPeer calls use with a connection to this machine's peer.
func withPeer(ctx context.Context, c *cli.Command, use func(context.Context, *peer.Client) error) error {
	client, err := dial(ctx, c)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(ctx, client)
}

// askPeer is withPeer for what should be answered promptly.
func askPeer(ctx context.Context, c *cli.Command, ask func(context.Context, *peer.Client) error) error {
	return withPeer(ctx, c, func(ctx context.Context, client *peer.Client) error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		return explainSilence(ask(ctx, client))
	})
}

// explainSilence gives a bare timeout its cause and next step.
func explainSilence(err error) error {
	if errors.Is(err, context.DeadlineExceeded) && !isAny(err, peer.ErrNoPeer, peer.ErrNoQuorum) {
		return exitWith(exitUnavailable, errors.New("the local peer did not answer in time: check that 'peer up' is not stopped or stuck"))
	}
	return err
}
