package store

import (
	"errors"
	"io/fs"
)

// inode is what a file system says of a file that copying it cannot carry over
// and that mounting it elsewhere does not change. Zero means unknown.
type inode struct {
	Number     uint64
	Generation uint64
	// Born and Changed are in Unix nanoseconds.
	Born    int64
	Changed int64
}

// origin tells a data directory from its copies. It leaves out device numbers,
// paths, host names and network cards, which all change under an original.
type origin struct {
	State inode
	// Dir tells apart a copy made of hard links.
	Dir uint64
	// MarkerChanged is the last resort: changing the marker's owner or mode moves it too.
	MarkerChanged int64
}

// same reports whether two readings are of one directory.
func (o origin) same(now origin) bool {
	a, b := o.State, now.State
	if a.Number != b.Number || o.Dir != now.Dir {
		return false
	}
	// Inode numbers repeat, on one disk and between like disks, so one more trait must agree.
	born := a.Born != 0 && b.Born != 0
	generation := a.Generation != 0 && b.Generation != 0
	if !born && !generation {
		return o.MarkerChanged == now.MarkerChanged
	}
	return (!born || a.Born == b.Born) && (!generation || a.Generation == b.Generation)
}

// originOf reads the origin of the directory with the named file as its state.
func (s *Store) originOf(name string) (origin, error) {
	state, err := readInode(s.path(name))
	if err != nil {
		return origin{}, err
	}
	dir, err := readInode(s.dir.Name())
	if err != nil {
		return origin{}, err
	}
	marker, err := readInode(s.path(markerName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return origin{}, err
	}
	return origin{State: state, Dir: dir.Number, MarkerChanged: marker.Changed}, nil
}
