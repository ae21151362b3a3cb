package local

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/busy"
)

// Limits on connections. One user cannot take them all.
const (
	maxClients        = 16384
	maxClientsPerUser = maxClients * 3 / 4
)

// Server is the peer's end of the socket.
type Server struct {
	listener *net.UnixListener
	lock     *os.File
	doorman  *doorman
	life     context.Context //nolint:containedctx // ends every connection at Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
	clients  Quota
}

// Listen takes the socket at path, for the peer's own user, root and group.
// Clients can connect at once, and are answered from Serve on.
func Listen(path, group string) (*Server, error) {
	doorman, err := newDoorman(group)
	if err != nil {
		return nil, err
	}
	if err := prepareDir(path); err != nil {
		return nil, explainListen(path, err)
	}
	lock, err := lockSocket(path)
	if err != nil {
		return nil, explainListen(path, err)
	}
	listener, err := bind(path, doorman)
	if err != nil {
		return nil, errors.Join(explainListen(path, err), lock.Close())
	}
	s := &Server{listener: listener, lock: lock, doorman: doorman}
	s.clients = Quota{What: "clients", Total: maxClients, PerUser: maxClientsPerUser}
	s.life, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

func prepareDir(path string) error {
	err := checkPath(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, mode := filepath.Dir(path), fs.FileMode(0o755)
	if dir == userDir() {
		mode = 0o700
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, mode); err != nil {
			return err
		}
		// A strict umask would keep the socket's group out.
		if mode != 0o700 {
			return os.Chmod(dir, mode)
		}
	}
	return checkPath(path)
}

// lockSocket makes this the only server for path. The file is never removed:
// two servers could then lock two files of the same name.
func lockSocket(path string) (*os.File, error) {
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return lock, nil
	}
	_ = lock.Close() // it was never written to
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = api.Errorf(api.ErrBusy, "another peer is using the socket %q: stop it, or give this one its own socket", path)
	}
	return nil, err
}

func bind(path string, d *doorman) (*net.UnixListener, error) {
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, api.Errorf(api.ErrInvalid, "%q exists and is not a socket: remove it, or choose another path", path)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	// The doorman decides who gets in. The mode is a second line of defence,
	// which a user outside the group cannot set up.
	mode := fs.FileMode(0o600)
	if d.groupName != "" {
		if mode = 0o660; os.Lchown(path, -1, int(d.group)) != nil {
			mode = 0o666
		}
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func explainListen(path string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	code := api.ErrInvalid
	if errors.Is(errno, fs.ErrPermission) {
		code = api.ErrDenied
	}
	return api.Errorf(code, "cannot listen on the socket %q: %v: choose a path in a directory that this user can write to", path, errno)
}

// Serve starts answering for peer, and returns at once. Claims are read by loop,
// which must be closed before the server.
func (s *Server) Serve(peer Peer, loop *busy.Loop) {
	s.running.Go(func() {
		for {
			sock, err := s.listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors, until some client leaves
				continue
			}
			s.running.Go(func() { s.serve(peer, loop, sock) })
		}
	})
}

// Close removes the socket and ends every connection. That would release their
// holds, so the peer must have stopped first.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.cancel()
	s.running.Wait()
	return errors.Join(err, s.lock.Close())
}

// Quota counts the uses of something, in all and by each user. It is safe for concurrent use.
type Quota struct {
	What           string
	Total, PerUser int

	mu     sync.Mutex
	used   int
	byUser map[api.UID]int
}

// Take counts one more use, or fails with ErrLimit.
func (q *Quota) Take(caller *api.Caller) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.used >= q.Total:
		return api.Errorf(api.ErrLimit, "this peer already has its limit of %d %s: end some, and try again", q.Total, q.What)
	case q.byUser[caller.UID] >= q.PerUser:
		return api.Errorf(api.ErrLimit, "%q already has the limit of %d %s for one user: end some, and try again", caller.User, q.PerUser, q.What)
	case q.byUser == nil:
		q.byUser = map[api.UID]int{}
	}
	q.used++
	q.byUser[caller.UID]++
	return nil
}

// Return undoes a Take.
func (q *Quota) Return(caller *api.Caller) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used--
	if q.byUser[caller.UID]--; q.byUser[caller.UID] == 0 {
		delete(q.byUser, caller.UID)
	}
}
