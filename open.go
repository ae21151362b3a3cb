package peer

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/api"
	"github.com/peer/peer/internal/daemon"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

// Defaults and limits of a Config.
const (
	DefaultPort  = discovery.DefaultPort
	DefaultLease = roster.DefaultLease
	MinLease     = roster.MinLease
	MaxLease     = roster.MaxLease
	MaxMembers   = roster.MaxMembers
)

// WireVersion numbers the protocol between peers. Only peers with the same one work together.
const WireVersion = wire.Version

// Key is the secret that a cluster's peers share. Only its Text method reveals it.
type Key = wire.Key

// NewKey returns a random key.
func NewKey() Key { return wire.NewKey() }

// ParseKey reads the content of a key file, as `peer keygen` or Key.Text wrote it.
func ParseKey(text []byte) (Key, error) {
	key, err := wire.ParseKey(text)
	if err != nil {
		return Key{}, alsoError{err, ErrInvalid}
	}
	return key, nil
}

// Config describes a peer. Only Key is required.
type Config struct {
	Key Key
	// Expect is how many new machines found the cluster together. It must be
	// more than half of those started before it forms. Zero only ever joins.
	Expect int
	// Name is how the machine is shown; by default, its host name.
	Name string
	// Rank decides who coordinates, and who leads unless candidates give their own.
	Rank Rank
	// Lease is how long a dead machine holds the others up; by default, DefaultLease.
	Lease time.Duration

	// DataDir keeps the peer's identity and votes; by default, DefaultDataDir().
	// Each peer needs its own.
	DataDir string
	// Socket is where other processes can Dial this peer, usually
	// DefaultSocket(). If it is empty, they cannot.
	Socket string
	// SocketGroup, a name or a number, may use the socket beside the peer's own
	// user and root; by default, the group "peer" if there is one.
	SocketGroup string

	// Interface is a network interface's name, or a CIDR; by default, all that suit.
	Interface string
	// Port is for UDP and TCP; by default, DefaultPort or, if that is taken, any.
	Port uint16
	// Join lists HOST[:PORT] of other peers, for a network without multicast. One is enough.
	Join []string
	// NoMulticast turns discovery by multicast off.
	NoMulticast bool

	// Logger hears of changes and faults. By default nothing is logged.
	Logger *slog.Logger
	// Meter, if set, hears how long locks are awaited and held.
	Meter Meter
}

// DefaultDataDir is /var/lib/peer for root, and otherwise peer in the user's XDG
// state directory. It is empty for a user with no home.
func DefaultDataDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/peer"
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "peer")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "peer")
}

// Open runs a peer in this process, until the client is closed. It does not
// wait for a quorum: locks wait by themselves, and so does [Client.WaitReady].
// ctx governs only this call.
func Open(ctx context.Context, config Config) (*Client, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	config.fillDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	d, err := daemon.Start(daemon.Config{
		Roster: roster.Config{Name: config.Name, Rank: config.Rank, Lease: config.Lease, Expect: config.Expect},
		Discovery: discovery.Config{
			Keys: wire.Keyring{Send: config.Key}, Interface: config.Interface,
			Port: config.Port, Join: config.Join, NoMulticast: config.NoMulticast,
		},
		DataDir: config.DataDir, Socket: config.Socket, SocketGroup: config.SocketGroup, Log: config.Logger, Meter: config.Meter,
	})
	if err != nil {
		return nil, err
	}
	return &Client{backend: d.Backend(), own: d, closed: make(chan struct{})}, nil
}

func (c *Config) fillDefaults() {
	if c.Name == "" {
		c.Name, _ = os.Hostname() // check reports that there is none
	}
	if c.Lease == 0 {
		c.Lease = DefaultLease
	}
	if c.DataDir == "" {
		c.DataDir = DefaultDataDir()
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
}

func (c *Config) check() error {
	switch {
	case c.Key == Key{}:
		return api.Errorf(ErrInvalid, "no cluster key is set: make one with `peer keygen`, and give every machine the same")
	case c.Expect < 0 || c.Expect > MaxMembers:
		return api.Errorf(ErrInvalid, "cannot expect %d machines: give 1 to %d to found a cluster, or none to join one", c.Expect, MaxMembers)
	case c.Lease < MinLease || c.Lease > MaxLease:
		return api.Errorf(ErrInvalid, "a lease of %v is out of range: give %v to %v", c.Lease, MinLease, MaxLease)
	case api.CheckName(c.Name) != nil || strings.ContainsFunc(c.Name, unicode.IsControl):
		return api.Errorf(ErrInvalid, "%.64q cannot name a machine: give 1 to %d bytes of plain text", c.Name, MaxName)
	case c.DataDir == "":
		return api.Errorf(ErrInvalid, "this user has no home directory to keep the peer's data in: give a data directory")
	case c.SocketGroup != "" && c.Socket == "":
		return api.Errorf(ErrInvalid, "a socket group is set but no socket: give a socket, or drop the group")
	}
	return nil
}
