package local

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/api"
)

const systemDir = "/run/peer"

// writeNow writes to a socket that does not block, and raises no SIGPIPE.
func writeNow(fd int, b []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// readNow reads from a socket, and does not block.
func readNow(fd int, b []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func peerCredentials(fd int) (credentials, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return credentials{}, err
	}
	return credentials{uid: api.UID(cred.Uid), pid: int(cred.Pid), groups: append(peerGroups(fd), groupID(cred.Gid))}, nil
}

// peerGroups is the caller's supplementary groups when it connected; none before Linux 4.13.
func peerGroups(fd int) []groupID {
	const idSize = uint32(unsafe.Sizeof(groupID(0)))
	size := 32 * idSize
	for range 2 {
		groups := make([]groupID, size/idSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(unsafe.SliceData(groups))), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/idSize]
		}
		if !errors.Is(errno, unix.ERANGE) { // which has set size to what is needed
			break
		}
	}
	return nil
}

// programName is empty for a process that the peer may not see.
func programName(pid int) string {
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
	return strings.TrimSuffix(string(name), "\n")
}
