package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
)

const (
	defaultCheckInterval = time.Second
	defaultCheckTimeout  = 5 * time.Second
)

// health runs a candidate's --check, and says when its verdict changes. With no check it is always well.
type health struct {
	job               *job
	election          string
	line              string
	interval, timeout time.Duration
	ill               bool
}

func readHealth(c *cli.Command, job *job, election string) (*health, error) {
	h := &health{
		job:      job,
		election: election,
		line:     strings.TrimSpace(c.String("check")),
		interval: cmp.Or(valueOf[time.Duration](c, "check-interval"), defaultCheckInterval),
		timeout:  cmp.Or(valueOf[time.Duration](c, "check-timeout"), defaultCheckTimeout),
	}
	if h.line == "" && (c.IsSet("check") || c.IsSet("check-interval") || c.IsSet("check-timeout")) {
		return nil, usageErrorf("there is no check to run: give a command line, as in --check 'pg_isready -q'")
	}
	return h, nil
}

// passes runs the check once.
func (h *health) passes(ctx context.Context) bool {
	err := h.job.supervisor.Check(ctx, h.line, h.timeout)
	if ctx.Err() == nil && h.ill != (err != nil) {
		if h.ill = err != nil; h.ill {
			notef("%v: out of the election for %s until it passes", err, h.election)
		} else {
			notef("the check passes: standing for %s", h.election)
		}
	}
	return err == nil
}

func (h *health) waitUntilWell(ctx context.Context) error {
	for h.line != "" && !h.passes(ctx) {
		if err := sleep(ctx, h.interval); err != nil {
			return err
		}
	}
	return nil
}

// whileWell returns a context that ends when a check fails, and a function that stops the checks.
func (h *health) whileWell(ctx context.Context) (context.Context, func()) {
	well, cancel := context.WithCancel(ctx)
	if h.line == "" {
		return well, cancel
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for sleep(well, h.interval) == nil {
			if !h.passes(well) {
				cancel()
			}
		}
	}()
	return well, func() {
		cancel()
		<-stopped
	}
}
