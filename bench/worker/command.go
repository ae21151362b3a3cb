package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/peer/peer"
	"github.com/peer/peer/bench/job"
)

// commandDriver runs whole processes. Each takes and releases its lock by itself.
type commandDriver struct{ socket string }

func (d commandDriver) locker(j job.Job, client int) (locker, error) {
	return &commandLocker{job: j, number: client, env: append(os.Environ(), "PEER_SOCKET="+d.socket)}, nil
}

type commandLocker struct {
	job       job.Job
	number    int
	env       []string
	algorithm peer.Algorithm
}

func (l *commandLocker) unlock(context.Context) error { return nil }

func (l *commandLocker) lock(ctx context.Context, name string) (grant, error) {
	return grant{}, l.cycle(ctx, name)
}

func (l *commandLocker) cycle(ctx context.Context, name string) error {
	run := func(args ...string) error { return l.run(ctx, append([]string{"peer"}, args...)) }
	lock := func(args ...string) error { return run(append(append([]string{"lock"}, args...), "true")...) }
	switch op := l.job.Op; op {
	case job.Exec:
		return l.run(ctx, l.job.Args)
	case job.Lock, job.Shared:
		if reads(l.job, l.number) {
			return lock("--shared", name)
		}
		return lock(name)
	case job.Slots:
		return lock("--slots", strconv.Itoa(l.job.Size), name)
	case job.Any, job.All:
		return lock("--"+string(op), strings.Join(nameSet(name, l.job.Size, l.number), ","), "--")
	case job.Try:
		return lock("-n", name)
	case job.TryBusy:
		err := lock("-n", name)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
			return nil
		} else if err == nil {
			return errTookBusy
		}
		return err
	case job.Book:
		return errors.Join(run("acquire", name), run("release", name))
	case job.Once:
		return run("once", "--every", "1h", name, "true")
	case job.List:
		return run("locks")
	case job.Watch:
		return l.firstLine(ctx, []string{"peer", "watch", "--json"})
	case job.NewView:
		return errors.Join(run("policy", "set", idlePattern, nextAlgorithm(&l.algorithm).String()), lock(name))
	}
	return fmt.Errorf("the command has no operation %q", l.job.Op)
}

func (l *commandLocker) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stderr = l.env, os.Stderr
	return cmd
}

func (l *commandLocker) run(ctx context.Context, args []string) error {
	if err := l.command(ctx, args).Run(); err != nil {
		return fmt.Errorf("%.80s: %w", strings.Join(args, " "), err)
	}
	return nil
}

func (l *commandLocker) firstLine(ctx context.Context, args []string) error {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd := l.command(ctx, args)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = bufio.NewReader(out).ReadString('\n')
	kill()
	_ = cmd.Wait() // reports that kill
	return err
}
