package supervise

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Orphans go to launchd, so the tree is known by its process group and by looking often.
	adoptsOrphans = false
	lookEvery     = 200 * time.Millisecond
	descriptorDir = "/dev/fd"
)

func adoptOrphans() error { return nil }

func ownProgram() (string, error) { return os.Executable() }

func rename(string) {}

func boundToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// commandGroup picks the command's process group: the supervisor's, or zero for one of its own.
// Its own makes the tree easier to find, but would cut it off from a terminal.
func commandGroup(supervisor int) int {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return 0
	}
	terminal.Close()
	return supervisor
}

func listPIDs() ([]int, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(rows))
	for i := range rows {
		pids[i] = int(rows[i].Proc.P_pid)
	}
	return pids, err
}

func lookUp(pid int) (process, bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return process{
		identity: identity{pid: pid, born: uint64(row.Proc.P_starttime.Nano())},
		parent:   int(row.Eproc.Ppid),
		group:    int(row.Eproc.Pgid),
		name:     unix.ByteSliceToString(row.Proc.P_comm[:]),
		ended:    row.Proc.P_stat == zombie,
	}, true
}

func hasInEnvironment(pid int, entry string) bool {
	words, _ := unix.SysctlRaw("kern.procargs2", pid)
	return slices.Contains(strings.Split(string(words), "\x00"), entry)
}
