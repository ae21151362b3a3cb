package store

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"
)

// metaPage is the start of each of the first two pages of a bbolt file.
type metaPage struct {
	_        [16]byte // page header
	_        [8]byte  // magic and version
	PageSize uint32
	_        [28]byte // flags, root and free list
	Pages    uint64
	_        [8]byte // transaction id
	Checksum uint64
}

// checkMetaPages refuses two things that bbolt accepts. It takes an empty file
// for a new one, and when its latest meta page is broken it falls back on the
// other, which silently undoes the last transaction: perhaps a vote.
func checkMetaPages(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var offset int64
	for range 2 {
		var m metaPage
		raw := make([]byte, binary.Size(m))
		if _, err := f.ReadAt(raw, offset); errors.Is(err, io.EOF) {
			return damage("is cut short")
		} else if err != nil {
			return err
		}
		_, _ = binary.Decode(raw, binary.NativeEndian, &m) // cannot fail: raw has m's size
		sum := fnv.New64a()
		sum.Write(raw[16 : len(raw)-8])
		if sum.Sum64() != m.Checksum || m.PageSize == 0 {
			return damage("has a broken meta page")
		}
		if m.Pages > uint64(info.Size())/uint64(m.PageSize) {
			return damage("is cut short")
		}
		offset = int64(m.PageSize)
	}
	return nil
}

// checkTrees refuses branch pages that lead in a circle, which bbolt would
// follow until memory ran out.
func checkTrees(f *os.File, tx *bolt.Tx) error {
	const branch, leaf = 1, 2
	pageSize := int64(tx.DB().Info().PageSize)
	seen := map[uint64]bool{}
	check := func(b *bolt.Bucket) error {
		if b == nil || b.Root() == 0 {
			return nil // absent, or inside its parent's page
		}
		for todo := []uint64{uint64(b.Root())}; len(todo) > 0; todo = todo[1:] {
			var head struct {
				ID           uint64
				Flags, Count uint16
				_            uint32
			}
			page := io.NewSectionReader(f, int64(todo[0])*pageSize, tx.Size())
			if binary.Read(page, binary.NativeEndian, &head) != nil || head.ID != todo[0] || seen[head.ID] {
				return errBrokenPage
			}
			seen[head.ID] = true
			if head.Flags == leaf {
				continue
			}
			children := make([]struct{ _, ID uint64 }, head.Count)
			if head.Flags != branch || head.Count == 0 || binary.Read(page, binary.NativeEndian, children) != nil {
				return errBrokenPage
			}
			for _, child := range children {
				todo = append(todo, child.ID)
			}
		}
		return nil
	}
	if err := check(tx.Cursor().Bucket()); err != nil {
		return err
	}
	return check(tx.Bucket([]byte(recordsBucket)))
}
