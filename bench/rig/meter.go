package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/lab"
)

// Reading is the meters of some processes, one on each host.
type Reading struct {
	At time.Time
	// Packets is all that their hosts have sent, and CPU all the seconds that they have used.
	Packets, CPU float64
	// Memory is the resident bytes of the largest.
	Memory float64
}

// Read reads the meters.
func Read(processes []*lab.Process) (Reading, error) {
	r := Reading{At: time.Now()}
	for _, p := range processes {
		if !p.Running() {
			return r, fmt.Errorf("%s on %s has exited%s", p.Args[0], p.Host.Name, LastWords(p))
		}
		const sentPackets = 9 // the column in net/dev
		packets, err := procNumber(p, "net/dev", "eth0:", sentPackets)
		if err != nil {
			return r, err
		}
		kibibytes, err := procNumber(p, "status", "VmRSS:", 0)
		if err != nil {
			return r, err
		}
		// This is the clock that clock_getcpuclockid(3) gives.
		var cpu unix.Timespec
		if err := unix.ClockGettime(int32(^p.PID()<<3|2), &cpu); err != nil {
			return r, err
		}
		r.Packets += packets
		r.CPU += time.Duration(cpu.Nano()).Seconds()
		r.Memory = max(r.Memory, kibibytes*1024)
	}
	return r, nil
}

// Idle watches processes for a while. Packets and CPU are then for one second.
func Idle(processes []*lab.Process, window time.Duration) (Reading, error) {
	before, err := Read(processes)
	if err != nil {
		return before, err
	}
	time.Sleep(window)
	r, err := Read(processes)
	seconds := r.At.Sub(before.At).Seconds()
	r.Packets, r.CPU = (r.Packets-before.Packets)/seconds, (r.CPU-before.CPU)/seconds
	return r, err
}

// procNumber reads the number in a column after a label, in one of a process's files.
func procNumber(p *lab.Process, file, label string, column int) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), file))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), label)
	fields := strings.Fields(rest)
	if len(fields) <= column {
		return 0, fmt.Errorf("%v: no %s in its %s", p, label, file)
	}
	return strconv.ParseFloat(fields[column], 64)
}
