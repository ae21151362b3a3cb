package local

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/peer/peer/internal/api"
)

const (
	socketVariable = "PEER_SOCKET"
	socketName     = "peer.sock"
	// maxPath leaves room for the terminating NUL.
	maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1
)

// DefaultPath is where a peer run by this user listens unless told otherwise.
func DefaultPath() string {
	if path := os.Getenv(socketVariable); path != "" {
		return path
	}
	// The packaged service runs as a user of its own, who is given systemDir.
	if info, err := os.Lstat(systemDir); os.Geteuid() == 0 || (err == nil && ownedByUs(info)) {
		return filepath.Join(systemDir, socketName)
	}
	return filepath.Join(userDir(), socketName)
}

// userDir depends on no variable and on no login session, so that cron finds it too.
func userDir() string { return "/tmp/peer-" + strconv.Itoa(os.Geteuid()) }

func ownedByUs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// checkPath refuses a path that cannot be a socket, or that anyone could have planted.
func checkPath(path string) error {
	switch {
	case len(path) > maxPath:
		return api.Errorf(api.ErrInvalid, "the socket path %q is %d bytes long: choose one of at most %d", path, len(path), maxPath)
	case strings.HasPrefix(path, "@") || strings.ContainsRune(path, 0):
		return api.Errorf(api.ErrInvalid, "the socket path %q does not name a file: give an ordinary path", path)
	case filepath.Dir(path) == userDir():
		return checkPrivate(userDir())
	}
	return nil
}

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || !ownedByUs(info) || info.Mode().Perm()&0o022 != 0 {
		return api.Errorf(api.ErrDenied, "%q is not a directory that only you can write to, so its socket is not trusted: remove it, or set %s", dir, socketVariable)
	}
	return nil
}

// find connects to path or, if that is empty, to this user's peer or else the system's.
func find(ctx context.Context, path string) (string, *net.UnixConn, error) {
	system := filepath.Join(systemDir, socketName)
	fallBack := path == "" && os.Getenv(socketVariable) == ""
	if path == "" {
		path = DefaultPath()
	}
	sock, err := connect(ctx, path)
	if err == nil || !fallBack || path == system {
		return path, sock, err
	}
	sock, systemErr := connect(ctx, system)
	switch {
	case !errors.Is(systemErr, api.ErrNoPeer):
		return system, sock, systemErr
	case errors.Is(err, api.ErrNoPeer):
		err = api.Errorf(api.ErrNoPeer, "no peer runs at %q or %q: start one with `peer up`, or set %s", path, system, socketVariable)
	}
	return path, nil, err
}

func connect(ctx context.Context, path string) (*net.UnixConn, error) {
	const pause = 10 * time.Millisecond
	for range silentTicks * tick / pause {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := checkPath(path)
		if err != nil {
			return nil, explainConnect(path, err)
		}
		sock, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
		if !errors.Is(err, syscall.EAGAIN) {
			return sock, explainConnect(path, err)
		}
		time.Sleep(pause) // the peer's queue of new connections is full
	}
	return nil, errSilent(path)
}

func explainConnect(path string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return err
	case errors.Is(errno, fs.ErrPermission):
		return api.Errorf(api.ErrDenied, "permission denied for the peer's socket %q: join the group that it admits (usually %q) and log in again, or run as its user", path, defaultGroup)
	case errno == syscall.ENOENT || errno == syscall.ECONNREFUSED:
		return api.Errorf(api.ErrNoPeer, "no peer runs at %q: start one with `peer up`, or set %s", path, socketVariable)
	}
	return api.Errorf(api.ErrNoPeer, "cannot reach a peer at %q: %v: check the path, or set %s", path, errno, socketVariable)
}
