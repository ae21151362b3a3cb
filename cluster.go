package peer

import (
	"context"
	"errors"
	"time"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/local"
)

// Status describes the peer and its cluster. It needs no quorum.
func (c *Client) Status(ctx context.Context) (Status, error) {
	answer, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicStatus})
	return answer.Status, err
}

// Diagnostics is a status, and what the peer saw of the network at the same moment.
type Diagnostics struct {
	Status  Status           `json:"status"`
	Network discovery.Report `json:"network"`
}

// Diagnostics gives what `peer doctor` works from. It needs no quorum.
func (c *Client) Diagnostics(ctx context.Context) (Diagnostics, error) {
	answer, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicNetwork})
	return Diagnostics{Status: answer.Status, Network: answer.Network}, err
}

// WaitReady waits until the peer can grant. If ctx ends first, it returns the
// last status with an error that matches ctx.Err() and ErrNoQuorum or ErrNoPeer.
func (c *Client) WaitReady(ctx context.Context) (Status, error) {
	const firstPause, longestPause = time.Millisecond, 20 * time.Millisecond
	var last Status
	var obstacle error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		status, err := c.Status(ctx)
		switch {
		case err == nil && status.Ready:
			return status, nil
		case err == nil:
			last, obstacle = status, api.Errorf(ErrNoQuorum, "%s", status.Reason)
		case ctx.Err() != nil:
		case c.own == nil && errors.Is(err, ErrNoPeer):
			obstacle = err
		default:
			return last, err
		}
		if err := c.sleep(ctx, pause); err != nil {
			return last, explainWait(err, obstacle)
		}
	}
}

// Policies lists the cluster's choices of algorithm.
func (c *Client) Policies(ctx context.Context) ([]Policy, error) {
	answer, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicPolicies})
	return answer.Policies, err
}

// SetPolicy picks the algorithm for the names that match a glob, in the whole
// cluster. It is safe while they are held or awaited.
func (c *Client) SetPolicy(ctx context.Context, pattern string, algorithm Algorithm) error {
	if err := CheckPattern(pattern); err != nil {
		return err
	}
	if err := new(Algorithm).UnmarshalText([]byte(algorithm.String())); err != nil {
		return api.Errorf(ErrInvalid, "%v", err)
	}
	return c.change(ctx, api.Op{Verb: api.SetPolicy, Name: pattern, Algorithm: algorithm})
}

// UnsetPolicy removes the policy that has exactly this pattern.
func (c *Client) UnsetPolicy(ctx context.Context, pattern string) error {
	if err := CheckPattern(pattern); err != nil {
		return err
	}
	return c.change(ctx, api.Op{Verb: api.UnsetPolicy, Name: pattern})
}

// Forget takes the vote from an absent machine, given by name or node id.
func (c *Client) Forget(ctx context.Context, node string) error {
	return c.change(ctx, api.Op{Verb: api.Forget, Name: node})
}

// Leave takes the peer out of its cluster, vote and all, and stops it.
func (c *Client) Leave(ctx context.Context) error {
	return c.change(ctx, api.Op{Verb: api.Leave})
}

// Recover makes the peer found its cluster anew, with tokens above floor. It is
// safe only if a majority of the voters is gone for good.
func (c *Client) Recover(ctx context.Context, floor Fence) error {
	return c.change(ctx, api.Op{Verb: api.Recover, Fence: floor})
}

// RotateKey moves every member to a new key without disturbing any hold, and
// returns once the old key is refused. Members keep the new key in their data
// directories; a machine that is off has to be given it.
func (c *Client) RotateKey(ctx context.Context, key Key) error {
	return c.change(ctx, api.Op{Verb: api.RotateKey, Name: key.Text()})
}

// change may still take effect after it has returned ctx's error.
func (c *Client) change(ctx context.Context, op api.Op) error {
	_, err := c.backend.Ask(ctx, local.Query{Topic: local.TopicChange, Op: op})
	return err
}
