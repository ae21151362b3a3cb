package store

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"strings"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	errInUse = errors.New("is in use by another peer")
	errNewer = errors.New("was written by a newer version of peer")
)

// damage says what is wrong with the state file.
type damage string

const errBrokenPage damage = "has a broken page"

func (d damage) Error() string { return stateName + " " + string(d) }

// explain turns a failure into one line with the next step.
func explain(dir string, err error) error {
	var d damage
	var problem, next string
	switch {
	case errors.Is(err, errInUse), errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("data directory %q %w: stop that one, or give this one its own --data-dir", dir, errInUse)
	case errors.Is(err, errNewer):
		return fmt.Errorf("data directory %q %w: upgrade peer on this machine", dir, err)
	case errors.As(err, &d):
		problem, next = "is damaged", "move the whole directory away and start again without --expect, to join as a new node"
	case hasErrno(err, syscall.ENOSPC), hasErrno(err, syscall.EDQUOT):
		problem, next = "is on a full disk", "free some space and start again"
	case hasErrno(err, syscall.EROFS):
		problem, next = "is on a read-only disk", "mount it writable and start again"
	case errors.Is(err, fs.ErrPermission):
		problem, next = "is closed to this user", "run as its owner, or choose another with --data-dir"
	default:
		problem, next = "cannot be used", "check the path and the disk, or choose another with --data-dir"
	}
	return fmt.Errorf("data directory %q %s (%w): %s", dir, problem, err, next)
}

// hasErrno looks in the text too, because bbolt flattens some of its errors.
func hasErrno(err error, errno syscall.Errno) bool {
	return errors.Is(err, errno) || strings.HasSuffix(err.Error(), errno.Error())
}

// guarded runs f, which uses bbolt. That library trusts its file, and answers
// damage with a panic or a memory fault.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errBrokenPage
		}
	}()
	return f()
}
