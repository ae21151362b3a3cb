package local

import (
	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/api"
)

const systemDir = "/var/run/peer"

// writeNow writes to a socket that does not block.
func writeNow(fd int, b []byte) (int, error) { return unix.Write(fd, b) }

// readNow reads from a socket that does not block.
func readNow(fd int, b []byte) (int, error) { return unix.Read(fd, b) }

func peerCredentials(fd int) (credentials, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return credentials{}, err
	}
	pid, _ := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // only for display
	c := credentials{uid: api.UID(cred.Uid), pid: pid}
	for _, group := range cred.Groups[:min(int(cred.Ngroups), len(cred.Groups))] {
		c.groups = append(c.groups, groupID(group))
	}
	return c, nil
}

// programName is empty for a process that the peer may not see.
func programName(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:])
}
