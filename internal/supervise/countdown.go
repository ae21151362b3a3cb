package supervise

import (
	"context"
	"time"

	"github.com/peer/peer"
)

const (
	// killMargin is how long before the deadline SIGKILL is sent, if there is room.
	killMargin  = 200 * time.Millisecond
	leastMargin = 5 * time.Millisecond
	// recheck bounds a sleep near the deadline, which may move, and which counts suspend as Go's timers do not.
	recheck = 20 * time.Millisecond
	// catchUp is how long a process that was paused reads the peer's news before it acts.
	catchUp = time.Second
)

// Notice is the option that makes a hold end early enough to leave a command its grace.
func Notice(grace time.Duration) peer.Option { return peer.Grace(grace + killMargin) }

// countdown returns a channel that is closed when the hold has ended and its
// deadline is near. The guardian takes the whole margin. Whoever covers for it
// takes half, so as to act only if the guardian has not.
func countdown(ctx context.Context, hold *peer.Hold, covering bool) <-chan struct{} {
	due := make(chan struct{})
	go func() {
		select {
		case <-ctx.Done():
			return
		case <-hold.Context().Done():
		}
		margin := max(leastMargin, min(killMargin, time.Until(hold.Deadline())/2))
		if covering {
			margin /= 2
		}
		for ctx.Err() == nil {
			// Having missed the deadline, we were paused, as by Ctrl-Z, and the guardian was
			// not. What we know is old: the hold may well have been renewed all along.
			if covering && time.Until(hold.Deadline()) <= 0 {
				time.Sleep(catchUp)
			}
			left := time.Until(hold.Deadline()) - margin
			if left <= 0 {
				close(due)
				return
			}
			time.Sleep(min(left, max(recheck, left/4)))
		}
	}()
	return due
}

// live reports whether work may start, or go on for a moment, under the hold.
func live(hold *peer.Hold) bool {
	return hold.Context().Err() == nil && time.Until(hold.Deadline()) > 0
}
