// Package store keeps a node's id and the roster's records in its data directory.
//
// A node that forgets a vote, or two nodes that share one, can elect two
// leaders. So the store never starts afresh in place of state that it cannot
// read, and a copy of a directory becomes a new node with no records.
package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

const (
	stateName = "state.db"
	// draftName becomes stateName once it is complete.
	draftName = "state.db.new"
	// markerName shows that the directory has had a state file. It is written once.
	markerName = "README"
	markerText = `This directory is one peer's identity and votes. A copy of it starts as a new
node. Remove all of it or none of it, and never restore it from a snapshot.
`
)

// Store is an open, locked data directory. Its methods are safe for concurrent use.
type Store struct {
	dir     *os.File
	db      *bolt.DB
	node    ids.Node
	copied  bool
	records []roster.Record
}

// Open locks the directory, creating it if need be, and reads it.
func Open(dir string) (*Store, error) {
	s := &Store{}
	if err := s.open(dir); err != nil {
		s.Close()
		return nil, explain(dir, err)
	}
	return s, nil
}

func (s *Store) open(dir string) (err error) {
	if err := makeDir(dir); err != nil {
		return err
	}
	if s.dir, err = os.Open(dir); err != nil {
		return err
	}
	if err := unix.Flock(int(s.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errInUse
	} else if err != nil {
		return os.NewSyscallError("flock", err)
	}
	if err := s.load(); err != nil {
		return err
	}
	for s.node == 0 {
		var id [8]byte
		_, _ = rand.Read(id[:]) // never fails
		s.node = ids.Node(binary.BigEndian.Uint64(id[:]))
	}
	return s.rewrite()
}

// makeDir creates dir so that it survives a power cut.
func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(filepath.Clean(dir)))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

// load takes the node id and the records from the state file, unless the
// directory is new or a copy.
func (s *Store) load() error {
	if !s.has(stateName) {
		// The draft is made before the marker, so a marker alone means a loss.
		if s.has(markerName) && !s.has(draftName) {
			return damage("is missing")
		}
		return nil
	}
	here, err := s.originOf(stateName)
	if err != nil {
		return err
	}
	return readState(s.path(stateName), func(tx *bolt.Tx, h header) (err error) {
		if s.copied = !h.Origin.same(here); s.copied {
			return nil
		}
		s.node = h.Node
		s.records, err = readRecords(tx, h)
		return err
	})
}

// rewrite puts the state into a new file and swaps that in. Doing so at every
// start finds a full or read-only disk at once, gives back free space, discards
// any damage that reading did not touch, and makes a backup from before this
// start count as a copy even if it is restored in place.
func (s *Store) rewrite() (err error) {
	if err := s.write(draftName, ""); err != nil {
		return err
	}
	if !s.has(markerName) {
		if err := s.write(markerName, markerText); err != nil {
			return err
		}
	}
	here, err := s.originOf(draftName)
	if err != nil {
		return err
	}
	if s.db, err = createState(s.path(draftName), header{Node: s.node, Origin: here}, s.records); err != nil {
		return err
	}
	if err := os.Rename(s.path(draftName), s.path(stateName)); err != nil {
		return err
	}
	return s.dir.Sync()
}

// write durably creates or replaces a private file.
func (s *Store) write(name, text string) error {
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteString(text); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return s.dir.Sync()
}

func (s *Store) path(name string) string { return filepath.Join(s.dir.Name(), name) }

// has errs towards yes, so that a file that cannot be examined is not taken for absent.
func (s *Store) has(name string) bool {
	_, err := os.Lstat(s.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Node is this directory's id.
func (s *Store) Node() ids.Node { return s.node }

// Copied reports whether Open found a copy of another directory, and so took a
// new id and dropped the records.
func (s *Store) Copied() bool { return s.copied }

// Records returns what Open read, in order of key.
func (s *Store) Records() []roster.Record { return s.records }

// Save applies the batch in order, all or nothing, and returns once it is on
// disk. After an error the peer must stop.
func (s *Store) Save(batch []roster.Record) error {
	if err := saveRecords(s.db, batch); err != nil {
		return explain(s.dir.Name(), err)
	}
	return nil
}

// Close unlocks the directory.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	if s.dir != nil {
		// A child between fork and exec shares the lock, so closing is not enough.
		_ = unix.Flock(int(s.dir.Fd()), unix.LOCK_UN)
		s.dir.Close()
	}
	return err
}
