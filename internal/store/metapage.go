package store

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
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
func checkMetaPages(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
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
