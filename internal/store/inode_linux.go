package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// getGeneration is FS_IOC_GETVERSION, which x/sys lacks. It differs from
// FS_IOC_GETFLAGS only in its type letter.
const getGeneration = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8

func readInode(path string) (inode, error) {
	f, err := os.Open(path)
	if err != nil {
		return inode{}, err
	}
	defer f.Close()
	fd := int(f.Fd())
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return inode{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	n := inode{Number: st.Ino, Changed: st.Ctim.Nano()}
	// Old kernels, some sandboxes and some file systems have neither of these.
	var x unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		n.Born = time.Unix(x.Btime.Sec, int64(x.Btime.Nsec)).UnixNano()
	}
	// The call is declared to fill a long, but a generation has 32 bits.
	if generation, err := unix.IoctlGetInt(fd, getGeneration); err == nil {
		n.Generation = uint64(uint32(generation))
	}
	return n, nil
}
