package supervise

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/peer/peer"
)

// attachTimeout bounds the wait for a peer that has stopped answering.
const attachTimeout = 5 * time.Second

// IsGuardian reports whether this process was started by a Supervisor. If so,
// the program must call Guard and nothing else.
func IsGuardian() bool { return len(os.Args) == 2 && os.Args[0] == guardianName }

// Guard is the life of a guardian process. It returns the exit status.
func Guard() int {
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return 1
	}
	rename(guardianName)
	g := &guardian{parent: newLink(fd), children: newChildren(), signals: catch()}
	g.tree = newTree(g.children)
	g.children.watch()
	client, _ := dial() // while the supervisor waits for the hold; attach tries again

	var ok bool
	if g.order, ok = <-g.parent.in; !ok {
		return 0
	}
	for len(g.signals) > 0 {
		<-g.signals // it came when there was no command to mean
	}
	if g.hold, err = attach(client, g.order); err != nil {
		g.parent.send(message{kind: reportStale, text: err.Error()})
		return 0
	}
	if g.order.kind == orderCover {
		g.cover()
	} else {
		g.run()
	}
	return 0
}

func dial() (*peer.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), attachTimeout)
	defer cancel()
	return peer.Dial(ctx, "")
}

// attach becomes an owner of the hold. The client is nil if there was no peer earlier.
func attach(client *peer.Client, order message) (_ *peer.Hold, err error) {
	if client == nil {
		if client, err = dial(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), attachTimeout)
	defer cancel()
	return client.Attach(ctx, order.ticket, Notice(order.grace))
}

// guardian is the parent of a command.
type guardian struct {
	parent   *link
	children *children
	signals  <-chan os.Signal
	tree     *tree
	order    message
	hold     *peer.Hold

	command *child
	// mark is the entry that the command's tree has in its environment.
	mark string
	// outcome is the report for the supervisor. Its kind is zero while the command runs.
	outcome  message
	reported bool
	// askedAt is when a signal last asked the command to end.
	askedAt time.Time
	// graceOver is nil until the tree has been told to stop.
	graceOver  <-chan time.Time
	understudy *helper
}

func (g *guardian) run() {
	if g.start() {
		g.watch()
	}
	// The report goes first: the release also ends the supervisor's hold, which it would take for a loss.
	g.report()
	_ = g.hold.Release() // if this fails, our exit does the same
	if g.understudy != nil {
		g.understudy.dismiss(g.children)
	}
}

func (g *guardian) report() {
	if !g.reported {
		g.reported = true
		g.parent.send(g.outcome)
	}
}

// start starts the command, or sets the outcome.
func (g *guardian) start() bool {
	select {
	case early := <-g.parent.in: // a signal that came too soon for the command, or the supervisor's death
		if early.kind == 0 || asksToEnd(early.signal) {
			g.outcome = message{kind: reportExited, status: signalStatus(early.signal)}
			return false
		}
	default:
	}
	if !live(g.hold) {
		g.outcome = message{kind: reportStale, text: g.whyLost()}
		return false
	}
	sys := boundToParent()
	if g.order.group != 0 {
		sys.Setpgid, sys.Pgid = true, commandGroup(g.order.group)
	}
	g.mark = fmt.Sprintf("%s=%d.%d", markVariable, os.Getpid(), time.Now().UnixNano())
	err := adoptOrphans()
	if err == nil {
		g.parent.send(message{kind: reportActive})
		g.command, err = g.children.start(false, func() (int, error) {
			return forkCommand(g.order.args, append(g.order.env, g.mark), sys)
		})
	}
	if err != nil {
		g.outcome = message{kind: reportFailed, text: err.Error()}
		return false
	}
	// A parent in the same session would keep the command's group from counting as
	// orphaned, and job control depends on that. A group's leader cannot leave the
	// session, so we step through the supervisor's group.
	_ = syscall.Setpgid(0, g.order.group)
	_, _ = syscall.Setsid()

	if !adoptsOrphans {
		g.tree.mark = g.mark
		if sys.Pgid == 0 {
			g.tree.group = g.command.pid
		}
		g.parent.send(message{kind: reportActive, group: g.tree.group, text: g.mark})
	}
	return true
}

// watch returns when the hold may be released.
func (g *guardian) watch() {
	var (
		orders    = g.parent.in
		exited    = g.command.done
		holdEnded = g.hold.Context().Done()
		due       = countdown(context.Background(), g.hold, false)
		covered   <-chan message
		look      <-chan time.Time
	)
	if !adoptsOrphans {
		look = time.Tick(lookEvery)
	}
	for {
		select {
		case order, ok := <-orders:
			switch {
			case ok:
				g.pass(order)
			case g.reported:
				orders = nil
			default: // the supervisor was killed, and that passes through like any signal
				g.kill()
				return
			}
		case caught := <-g.signals:
			if g.reported {
				g.stop(0)
			} else { // the supervisor may have had it too, and the command is to get one copy
				g.parent.send(message{kind: reportSignal, signal: caught.(syscall.Signal)})
			}
		case <-holdEnded:
			holdEnded = nil
			g.noteLoss()
			if time.Until(g.hold.Deadline()) > 0 {
				g.stop(0)
			}
		case <-due:
			g.noteLoss()
			g.kill()
			return
		case <-g.graceOver:
			g.kill()
			return
		case <-exited:
			exited = nil
			if g.commandEnded() {
				return
			}
			if g.graceOver == nil {
				covered = g.linger()
			}
		case <-covered:
			covered = nil
			if g.graceOver == nil {
				g.outcome.lingering = true
				g.report()
			}
		case <-g.children.reaped:
			if exited == nil && g.tree.empty() {
				return
			}
		case <-look:
			if g.tree.empty() && exited == nil {
				return
			}
		}
	}
}

// pass hands the command a signal that the supervisor got.
func (g *guardian) pass(order message) {
	if asksToEnd(order.signal) {
		g.askedAt = time.Now()
	}
	if order.signal == syscall.SIGTERM {
		g.stop(order.group)
	} else if g.outcome.kind == reportExited && asksToEnd(order.signal) {
		g.stop(0) // the command heard of it before we did
	} else if group, _ := syscall.Getpgid(g.command.pid); order.group == 0 || group != order.group {
		g.children.signal(g.command, order.signal)
	}
}

// stop starts the grace, unless it has started, and sends SIGTERM to all but the group asked.
func (g *guardian) stop(asked int) {
	if g.graceOver == nil {
		g.graceOver = time.After(g.order.grace)
		g.tree.terminate(asked)
	}
}

func (g *guardian) kill() {
	g.children.signal(g.command, syscall.SIGKILL) // finding the rest takes a moment
	g.tree.kill()
	<-g.command.done
	g.noteExit()
}

// commandEnded deals with what the command left behind, and reports whether all is over.
func (g *guardian) commandEnded() bool {
	g.noteExit()
	status := g.command.status
	ownAccord := status.Exited() && g.graceOver == nil && time.Since(g.askedAt) > g.order.grace
	switch {
	case ownAccord && g.order.leftovers == LeaveLeftovers:
		return true
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		g.tree.kill()
		return true
	case !ownAccord || g.order.leftovers == StopLeftovers:
		g.stop(0)
	}
	return g.tree.empty()
}

// linger prepares for the supervisor's exit: an understudy takes its place. The
// channel yields when that is done, or has failed and we must do without.
func (g *guardian) linger() <-chan message {
	shedDescriptors()
	var err error
	if g.understudy, err = startGuardian(g.children); err != nil {
		failed := make(chan message)
		close(failed)
		return failed
	}
	g.understudy.send(message{kind: orderCover, ticket: g.order.ticket, grace: g.order.grace, group: g.tree.group, text: g.mark})
	return g.understudy.in
}

func (g *guardian) noteExit() {
	if g.outcome.kind == 0 {
		g.outcome = message{kind: reportExited, status: shellStatus(g.command.status)}
	}
}

func (g *guardian) noteLoss() {
	if g.outcome.kind == 0 {
		g.outcome = message{kind: reportLost, text: g.whyLost()}
	}
}

func (g *guardian) whyLost() string {
	if cause := context.Cause(g.hold.Context()); cause != nil {
		return cause.Error()
	}
	return "its deadline had passed"
}
