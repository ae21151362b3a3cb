package supervise

import (
	"os"
	"syscall"
	"time"
)

// identity tells a process from a later one with the same pid.
type identity struct {
	pid  int
	born uint64
}

// process is a row of the process table.
type process struct {
	identity
	parent, group int
	name          string
	// ended is set for a zombie with no thread left.
	ended bool
}

// tree finds the processes of a command. Where its root adopts orphans,
// descent alone is exact; the other clues serve where it does not.
type tree struct {
	children *children
	// root is the ancestor of the tree and no part of it, or zero if that is gone.
	root int
	// group, if not zero, is a process group that holds only the tree.
	group int
	// mark, if not empty, is an entry that only the tree has in its environment.
	mark string
	// seen holds the members that the last look found.
	seen map[identity]bool
	// strangers were children of the root before it started anything.
	strangers map[identity]bool
}

func newTree(c *children) *tree { return &tree{children: c, root: os.Getpid()} }

// each calls visit for every member, the youngest first, and returns their number.
//
// A dead child of ours counts until it is reaped, and none is reaped during
// the look. So a tree that forks faster than we read never seems empty.
func (t *tree) each(visit func(process)) int {
	t.children.mu.Lock()
	defer t.children.mu.Unlock()
	self := os.Getpid()
	if remain := t.children.reap(); !remain && adoptsOrphans && t.root == self {
		return 0
	}
	seen := map[identity]bool{}
	verdicts := map[int]bool{0: false, self: false, t.root: false}
	var belongs func(pid int) bool
	belongs = func(pid int) bool {
		if verdict, ok := verdicts[pid]; ok {
			return verdict
		}
		verdicts[pid] = false
		p, ok := lookUp(pid)
		if !ok || t.spares(p) || (!t.claims(p) && !belongs(p.parent)) {
			return false
		}
		verdicts[pid] = true
		if !p.ended || p.parent == self {
			seen[p.identity] = true
			visit(p)
		}
		return true
	}
	pids, err := listPIDs()
	if err != nil {
		return max(1, len(t.seen)) // what cannot be seen is not known to be dead
	}
	for _, pid := range pids {
		belongs(pid)
	}
	t.seen = seen
	return len(seen)
}

func (t *tree) spares(p process) bool {
	known := t.children.started[p.pid]
	return (known != nil && known.helper) || t.strangers[p.identity]
}

func (t *tree) claims(p process) bool {
	return (t.root != 0 && p.parent == t.root) ||
		(t.group != 0 && p.group == t.group) ||
		t.seen[p.identity] ||
		(t.mark != "" && hasInEnvironment(p.pid, t.mark))
}

// disown makes strangers of all that is in the tree now.
func (t *tree) disown() {
	t.empty()
	t.strangers, t.seen = t.seen, nil
}

func (t *tree) empty() bool { return t.each(func(process) {}) == 0 }

// terminate asks every member to stop, except those in a process group that has been asked.
func (t *tree) terminate(asked int) {
	// A process started by a handler of this signal is cleaning up, so list first.
	var members []process
	t.each(func(p process) { members = append(members, p) })
	for _, p := range members {
		if asked == 0 || p.group != asked {
			_ = syscall.Kill(p.pid, syscall.SIGTERM)
		}
		_ = syscall.Kill(p.pid, syscall.SIGCONT)
	}
}

// kill returns when every member is dead, however long that takes: one may
// belong to another user, or be stuck in the kernel.
func (t *tree) kill() {
	const (
		// The guardian of a nested lock is killed last, because its death frees that lock.
		guardianRounds = 8
		// After this many rounds the survivors are stuck, not forking, and we slow down.
		briskRounds = 500
	)
	for round, others := 0, 1; ; round++ {
		spareGuardians := others > 0 && round < guardianRounds
		others = 0
		left := t.each(func(p process) {
			if p.name != guardianName {
				others++
			} else if spareGuardians {
				return
			}
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		})
		if left == 0 {
			return
		}
		pause := time.Millisecond
		if round > briskRounds {
			pause = 100 * time.Millisecond
		}
		select {
		case <-t.children.reaped:
		case <-time.After(pause):
		}
	}
}
