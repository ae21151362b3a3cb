package store

import (
	"os"

	"golang.org/x/sys/unix"
)

func readInode(path string) (inode, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return inode{}, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return inode{Number: st.Ino, Born: st.Btim.Nano(), Changed: st.Ctim.Nano()}, nil
}
