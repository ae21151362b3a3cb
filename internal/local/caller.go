package local

import (
	"errors"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/peer/peer/internal/api"
)

const (
	defaultGroup   = "peer"
	maxCachedUsers = 4096
)

type groupID uint32

// credentials are what the kernel says about the other end of a socket.
type credentials struct {
	uid    api.UID
	pid    int
	groups []groupID
}

// doorman decides who may use the socket, and names them.
type doorman struct {
	self      api.UID
	group     groupID
	groupName string // empty if no group is admitted

	mu    sync.Mutex
	names map[api.UID]string
}

// newDoorman admits group, a name or a number; if that is empty, the default group if it exists.
func newDoorman(group string) (*doorman, error) {
	d := &doorman{self: api.UID(os.Geteuid()), names: map[api.UID]string{}}
	name := group
	if name == "" {
		name = defaultGroup
	}
	number := name
	if found, err := user.LookupGroup(name); err == nil {
		number = found.Gid
	}
	if id, err := strconv.ParseUint(number, 10, 32); err == nil {
		d.group, d.groupName = groupID(id), name
	} else if group != "" {
		return nil, api.Errorf(api.ErrInvalid, "there is no group %q to admit to the socket: create it, or give its number", group)
	}
	return d, nil
}

func (d *doorman) identify(sock *net.UnixConn) (*api.Caller, error) {
	raw, err := sock.SyscallConn()
	if err != nil {
		return nil, err
	}
	var cred credentials
	var credErr error
	err = raw.Control(func(fd uintptr) { cred, credErr = peerCredentials(int(fd)) })
	if err = errors.Join(err, credErr); err != nil {
		return nil, api.Errorf(api.ErrDenied, "the peer cannot tell who is calling: %v", err)
	}
	return d.admit(cred)
}

func (d *doorman) admit(cred credentials) (*api.Caller, error) {
	caller := &api.Caller{UID: cred.uid, User: d.cachedName(cred.uid), PID: cred.pid, Admin: cred.uid == 0 || cred.uid == d.self}
	switch {
	case caller.Admin || (d.groupName != "" && slices.Contains(cred.groups, d.group)):
		caller.Program = strings.ToValidUTF8(programName(cred.pid), "?")
		return caller, nil
	case d.groupName == "":
		return nil, api.Errorf(api.ErrDenied, "permission denied: this peer admits only its own user and root: start it with a socket group that %q is in", caller.User)
	}
	return nil, api.Errorf(api.ErrDenied, "permission denied: %q is not in the group %q that this peer admits: join it and log in again", caller.User, d.groupName)
}

func (d *doorman) cachedName(uid api.UID) string {
	d.mu.Lock()
	name, ok := d.names[uid]
	d.mu.Unlock()
	if ok {
		return name
	}
	name = userName(uid) // may ask a directory service, so not under the lock
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.names) >= maxCachedUsers {
		clear(d.names)
	}
	d.names[uid] = name
	return name
}

func userName(uid api.UID) string {
	number := strconv.FormatUint(uint64(uid), 10)
	if found, err := user.LookupId(number); err == nil {
		return strings.ToValidUTF8(found.Username, "?")
	}
	return number
}

// Self describes this process, as a client of a peer that runs inside it.
func Self() *api.Caller {
	uid := api.UID(os.Geteuid())
	program := programName(os.Getpid())
	if path, err := os.Executable(); err == nil {
		program = filepath.Base(path)
	}
	return &api.Caller{UID: uid, User: userName(uid), PID: os.Getpid(), Program: strings.ToValidUTF8(program, "?"), Admin: true}
}
