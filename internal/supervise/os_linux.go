package supervise

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	adoptsOrphans = true
	// lookEvery is how often a process that adopts no orphans notes the members of the tree.
	lookEvery = time.Second
)

// adoptOrphans makes this process the parent of any descendant that loses its own.
func adoptOrphans() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc does not show this process, so a command could not be stopped: mount it for this PID namespace")
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// ownProgram is the program that is running, even if an upgrade has replaced its file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// rename sets the name that ps shows and killall matches.
func rename(name string) {
	if fd, err := unix.Open("/proc/self/comm", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte(name))
		_ = unix.Close(fd)
	}
}

// boundToParent has the kernel kill a child if the thread that started it dies.
// Go ends a thread early only under a goroutine that is locked to it, and ours are not.
func boundToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// commandGroup picks the command's process group: the supervisor's, or zero for one of its own.
func commandGroup(supervisor int) int { return supervisor }

// listPIDs lists the processes, roughly the youngest first.
func listPIDs() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	// A process that forks and exits in a loop has moved on since the listing,
	// to one of the pids given out last.
	const recent = 8
	if load, err := os.ReadFile("/proc/loadavg"); err == nil {
		last, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
		for pid := max(1, last-recent); pid <= last; pid++ {
			// /proc answers for the id of a thread too, but only a process has itself as a thread.
			if err := unix.Tgkill(pid, pid, 0); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	slices.Reverse(pids)
	return pids, err
}

func lookUp(pid int) (process, bool) {
	// os.ReadFile would make twice the system calls, for every process on the machine.
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	n, err := unix.Read(fd, buffer[:])
	if err != nil {
		return process{}, false
	}
	return parseStat(pid, string(buffer[:n]))
}

// parseStat reads a line of proc_pid_stat(5). The name in it may hold any byte.
func parseStat(pid int, line string) (process, bool) {
	const state, parent, group, threads, born = 0, 1, 2, 17, 19 // fields after the name
	open, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[end+1:])
	if open < 0 || end < open || len(fields) <= born {
		return process{}, false
	}
	p := process{pid: pid, name: line[open+1 : end]}
	p.ended = (fields[state] == "Z" || fields[state] == "X") && (fields[threads] == "0" || fields[threads] == "1")
	var errs [3]error
	p.parent, errs[0] = strconv.Atoi(fields[parent])
	p.group, errs[1] = strconv.Atoi(fields[group])
	p.born, errs[2] = strconv.ParseUint(fields[born], 10, 64)
	return p, errors.Join(errs[:]...) == nil
}

func hasInEnvironment(pid int, entry string) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return slices.Contains(strings.Split(string(environ), "\x00"), entry)
}

const descriptorDir = "/proc/self/fd"
