package supervise

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	witnessName = "lock-witness\x00"
	// witnessTimeout is how long we wait for an answer before we do without the witness.
	witnessTimeout = time.Second
)

// witness tells a signal that was sent to our whole process group, and so has
// reached the command, from one sent to us alone. The kernel does not say which
// it was. So a second process sits in the group with all signals blocked, and
// answers whether one is pending there too.
//
// It is a bare fork that never enters the Go runtime: starting the program a
// third time would add half to the cost of a short lock.
type witness struct {
	children *children
	child    *child // nil if it could not be started
	line     *os.File
}

// signalSet is the kernel's sigset_t.
type signalSet [64 / (8 * unsafe.Sizeof(uintptr(0)))]uintptr

// startWitness starts a witness that does not keep the descriptor private open.
// Without a witness signals still arrive, but some arrive twice.
func startWitness(c *children, private int) *witness {
	w := &witness{children: c}
	w.child, _ = c.start(true, func() (int, error) {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer unix.Close(ends[1])
		_ = unix.SetNonblock(ends[0], true)
		w.line = os.NewFile(uintptr(ends[0]), "witness")
		pid, errno := forkWitness(uintptr(ends[1]), uintptr(ends[0]), uintptr(private), argumentMemory())
		if errno != 0 {
			return 0, errno
		}
		return int(pid), nil
	})
	return w
}

// argumentMemory is the memory that ps shows as our command line, or nil.
func argumentMemory() []byte {
	size := 0
	for _, arg := range os.Args {
		offset := uintptr(unsafe.Pointer(unsafe.StringData(arg))) - uintptr(unsafe.Pointer(unsafe.StringData(os.Args[0])))
		if arg != "" && offset != uintptr(size) {
			return nil
		}
		size += len(arg) + 1
	}
	if size == 0 || os.Args[0] == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(os.Args[0]), size-1)
}

// forkWitness returns only in the parent. The child has no runtime under it: it
// must not allocate, grow its stack, or call anything but RawSyscall6.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkWitness(line, otherEnd, private uintptr, title []byte) (pid uintptr, errno syscall.Errno) {
	var blocked, before signalSet
	for i := range blocked {
		blocked[i] = ^uintptr(0)
	}
	const setSize = unsafe.Sizeof(blocked)
	_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&blocked)), uintptr(unsafe.Pointer(&before)), setSize, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&before)), 0, setSize, 0, 0)
		return pid, errno
	}

	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, otherEnd, 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, private, 0, 0, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	// Under our name it would be hit by pkill too, and take that for a signal to the group.
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData(witnessName))), 0, 0, 0, 0)
	for i := range title {
		title[i] = witnessName[min(i, len(witnessName)-1)]
	}
	for {
		var sig byte
		if n, _, _ := syscall.RawSyscall6(unix.SYS_READ, line, uintptr(unsafe.Pointer(&sig)), 1, 0, 0, 0); n != 1 {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		asked, noWait := signalSet{1 << (sig - 1)}, unix.Timespec{}
		taken, _, _ := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&asked)), 0, uintptr(unsafe.Pointer(&noWait)), setSize, 0, 0)
		sig = byte(taken)
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, line, uintptr(unsafe.Pointer(&sig)), 1, 0, 0, 0)
	}
}

// saw reports whether the witness has had sig since it was last asked.
func (w *witness) saw(sig syscall.Signal) bool {
	if w.child == nil {
		return false
	}
	word := []byte{byte(sig)}
	_ = w.line.SetDeadline(time.Now().Add(witnessTimeout))
	_, err := w.line.Write(word)
	if err == nil {
		_, err = w.line.Read(word)
	}
	if err != nil {
		w.dismiss()
	}
	return err == nil && word[0] == byte(sig)
}

func (w *witness) dismiss() {
	if w.child != nil {
		w.children.signal(w.child, syscall.SIGKILL)
	}
}

// wait leaves no zombie for an init that does not reap.
func (w *witness) wait() {
	if w.child != nil {
		<-w.child.done
	}
}
