package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
	"github.com/peer/peer/internal/supervise"
)

// defaultGrace leaves most of the default ttl for riding out a cut.
const defaultGrace = 2 * time.Second

func ttlFlag(byDefault string) cli.Flag {
	return durationFlag("ttl", "carry on while cut off, or without a peer, for almost `D` (default: "+byDefault+")")
}

func graceFlag() cli.Flag {
	return durationFlag("grace", "leave CMD up to `D` between SIGTERM and SIGKILL (default: 2s)")
}

func noteFlag() cli.Flag {
	return &cli.StringFlag{Name: "note", Usage: "show `TEXT` to those who wait, and in 'peer locks'"}
}

// job is the command that lock, elect or once runs under a hold.
type job struct {
	command supervise.Command
	// options are those that every hold for the job needs.
	options    []peer.Option
	supervisor *supervise.Supervisor
	client     *peer.Client
}

// readJob reads ttlFlag, graceFlag and noteFlag. A ttl of zero stands for the bare lease.
func readJob(c *cli.Command, args []string, leftovers supervise.Leftovers, ttlByDefault time.Duration) (*job, error) {
	if len(args) == 0 {
		return nil, usageErrorf("CMD is missing: the usage is '%s'", synopsis(c))
	}
	ttl, grace := valueOf[time.Duration](c, "ttl"), valueOf[time.Duration](c, "grace")
	if limit := cmp.Or(ttl, ttlByDefault); limit > 0 && grace >= limit {
		return nil, usageErrorf("a grace of %v does not fit in a ttl of %v: lower --grace or raise --ttl", grace, limit)
	}
	j := &job{command: supervise.Command{Args: args, Socket: c.String("socket"), Grace: cmp.Or(grace, defaultGrace), Leftovers: leftovers}}
	if grace == 0 && ttl > 0 {
		j.command.Grace = min(defaultGrace, ttl/5)
	}
	j.options = []peer.Option{supervise.Notice(j.command.Grace), peer.Note(c.String("note")), peer.Program(filepath.Base(args[0]))}
	switch {
	case ttl > 0:
		j.options = append(j.options, peer.TTL(ttl))
	case ttlByDefault > 0:
		j.options = append(j.options, peer.DefaultTTL(ttlByDefault))
	}
	return j, nil
}

// findCommand fails if the command does not exist here. It comes before a hold
// that would keep a machine that has the command from running it.
func (j *job) findCommand() error {
	_, err := supervise.Find(j.command.Args[0])
	return withJobStatus(err)
}

// supervised calls work with a supervisor and a client in place.
func (j *job) supervised(ctx context.Context, c *cli.Command, work func() error) (err error) {
	if j.supervisor, err = supervise.New(j.command); err != nil {
		return withJobStatus(err)
	}
	// The client ends with the process: a hold may have to outlast us, with its guardian.
	if j.client, err = dial(ctx, c); err == nil {
		err = work()
	}
	err = withJobStatus(err)
	j.supervisor.Close(statusOf(err))
	return err
}

// run runs the command under hold. The error carries the command's status, unless that is 0.
func (j *job) run(ctx context.Context, hold *peer.Hold) error {
	status, err := j.supervisor.Run(ctx, hold, holdEnvironment(hold))
	switch {
	case errors.Is(err, peer.ErrLost):
		return fmt.Errorf("lost %s, so %s was stopped: %w", heldNames(hold), j.command.Args[0], err)
	case err == nil && status != 0:
		return exitWith(status, nil)
	}
	return err
}

// withJobStatus gives the errors of package supervise their exit statuses.
func withJobStatus(err error) error {
	if signalled, ok := errors.AsType[*supervise.SignalError](err); ok {
		return exitWith(signalled.Status(), nil)
	}
	if _, ok := errors.AsType[*supervise.StartError](err); ok {
		return exitWith(exitCannotStart, err)
	}
	if errors.Is(err, supervise.ErrStale) {
		return exitWith(exitLost, err)
	}
	return err
}

func heldNames(hold *peer.Hold) string { return strings.Join(hold.Names(), ",") }

// holdEnvironment describes hold, and removes what an enclosing lock has said about its own.
func holdEnvironment(hold *peer.Hold) []string {
	fence := fmt.Sprintf("%d", hold.Fence())
	slot, fences := "PEER_SLOT", "PEER_FENCES"
	if n, ok := hold.Slot(); ok {
		slot += "=" + strconv.Itoa(n)
	}
	if names := hold.Names(); len(names) > 1 {
		fences += "=" + strings.Join(names, "="+fence+",") + "=" + fence
	}
	return []string{"PEER_LOCK=" + heldNames(hold), "PEER_FENCE=" + fence, slot, fences}
}
