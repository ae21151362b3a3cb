package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/roster"
)

// format is the version of the state file's layout.
const format = 1

const (
	recordsBucket = "records"
	headerBucket  = "header"
	headerKey     = "header"
)

// lockWait bounds bbolt's wait for its file lock, which is otherwise endless.
const lockWait = time.Second

// header describes the state file. In every format it begins with Format and
// is followed by its CRC-32.
type header struct {
	Format uint32
	Node   ids.Node
	Origin origin
	// Sum adds up the hashes of all records, so a lost record shows as well as an altered one.
	Sum uint64
}

func (h header) encode() []byte {
	b, _ := binary.Append(nil, binary.BigEndian, h) // cannot fail: every field has a fixed size
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func decodeHeader(b []byte) (h header, err error) {
	end := len(b) - crc32.Size
	if end < 4 || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return h, damage("has a broken header")
	}
	if binary.BigEndian.Uint32(b) > format {
		return h, errNewer
	}
	if n, err := binary.Decode(b[:end], binary.BigEndian, &h); err != nil || n != end || h.Node == 0 {
		return h, damage("has a broken header")
	}
	return h, nil
}

func readHeader(tx *bolt.Tx) (header, error) {
	bucket := tx.Bucket([]byte(headerBucket))
	if bucket == nil || tx.Bucket([]byte(recordsBucket)) == nil {
		return header{}, damage("is not a peer's state")
	}
	return decodeHeader(bucket.Get([]byte(headerKey)))
}

// recordHash is a record's share of header.Sum. An absent record has none.
func recordHash(key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	k, v := sha256.Sum256(key), sha256.Sum256(value)
	both := sha256.Sum256(append(k[:], v[:]...))
	return binary.BigEndian.Uint64(both[:])
}

// readState passes the file's header to read, and changes nothing.
func readState(path string, read func(*bolt.Tx, header) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := checkMetaPages(f); err != nil {
		return err
	}
	return guarded(func() error {
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bolt.Tx) error {
			if err := checkTrees(f, tx); err != nil {
				return err
			}
			h, err := readHeader(tx)
			if err != nil {
				return err
			}
			return read(tx, h)
		})
	})
}

func readRecords(tx *bolt.Tx, h header) ([]roster.Record, error) {
	var records []roster.Record
	var sum uint64
	left := tx.Size() // a broken length must not make us allocate more than the file holds
	cursor := tx.Bucket([]byte(recordsBucket)).Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if left -= int64(len(key)) + int64(len(value)); left < 0 || len(key) == 0 || value == nil {
			return nil, damage("has a broken record")
		}
		sum += recordHash(key, value)
		records = append(records, roster.Record{Key: string(key), Value: bytes.Clone(value)})
	}
	if sum != h.Sum {
		return nil, damage("fails its checksum")
	}
	return records, nil
}

// createState fills the empty file at path and leaves it open.
func createState(path string, h header, records []roster.Record) (*bolt.DB, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, NoStatistics: true})
	if err != nil {
		return nil, err
	}
	h.Format = format
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range []string{headerBucket, recordsBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return putRecords(tx, h, records)
	})
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func saveRecords(db *bolt.DB, batch []roster.Record) error {
	return guarded(func() error {
		return db.Update(func(tx *bolt.Tx) error {
			h, err := readHeader(tx)
			if err != nil {
				return err
			}
			return putRecords(tx, h, batch)
		})
	})
}

// putRecords applies the batch and stores h with its sum brought up to date.
func putRecords(tx *bolt.Tx, h header, batch []roster.Record) (err error) {
	bucket := tx.Bucket([]byte(recordsBucket))
	for _, r := range batch {
		key := []byte(r.Key)
		h.Sum += recordHash(key, r.Value) - recordHash(key, bucket.Get(key))
		if r.Value == nil {
			err = bucket.Delete(key)
		} else {
			err = bucket.Put(key, r.Value)
		}
		if err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(headerBucket)).Put([]byte(headerKey), h.encode())
}
