package supervise

import (
	"context"
	"os"
	"syscall"
	"time"
)

// markVariable is in the environment of a command, so that its descendants can
// be told by it once their guardian is gone.
const markVariable = "PEER_GUARDIAN"

// cover is the life of an understudy. When a command leaves processes behind,
// the supervisor exits, and the guardian starts a second copy of itself so that
// they still have two keepers. No orphan comes to an understudy, so it keeps a list.
func (g *guardian) cover() {
	guardian := os.Getppid()
	g.tree.root, g.tree.group = guardian, g.order.group
	g.tree.empty()
	g.parent.send(message{kind: reportActive})

	due := countdown(context.Background(), g.hold, true)
	look := time.Tick(lookEvery)
	for waiting := true; waiting; {
		select {
		case <-look:
			if os.Getppid() == guardian {
				_ = syscall.Kill(guardian, syscall.SIGCONT)
				g.tree.empty()
			}
		case <-g.parent.in:
			waiting, g.tree.root = false, 0
		case <-due:
			waiting = false
		}
	}
	g.tree.mark = g.order.text
	g.tree.kill()
	_ = g.hold.Release() // if this fails, our exit does the same
}
