// Package demo runs three real peers on loopback and tells what they do. It
// checks each thing it says, and fails if one is not so.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// patience bounds a whole run, on however busy a machine.
const patience = 2 * time.Minute

// Options say what to show.
type Options struct {
	// Program is the path of the peer command.
	Program string
	// Chart is one of Charts, or empty for the tour.
	Chart string
	// Keep leaves the peers running after a run that succeeds.
	Keep bool
	Out  io.Writer
}

// Run shows the demo. Unless the peers are kept, nothing is left when it returns.
func Run(ctx context.Context, options Options) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the demo did not finish in %v", patience))
	defer cancel()
	c, err := newCluster(options.Program, options.Keep)
	if err != nil {
		return err
	}
	s := newStage(ctx, c, options.Out)
	if options.Chart == "" {
		err = s.tour()
	} else {
		err = s.chart(options.Chart)
	}
	if err = s.close(err); err != nil || !options.Keep {
		return errors.Join(err, c.destroy())
	}
	c.disconnect()
	_, err = io.WriteString(options.Out, c.instructions())
	return err
}
