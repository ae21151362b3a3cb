package engine

import (
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/roster"
	"github.com/peer/peer/wire"
)

// keysRecord is the one stored record that is not the roster's. It exists once the key has been rotated.
const keysRecord = "keys"

const (
	// maxAccepted bounds the keys that unfinished rotations leave behind.
	maxAccepted = 16
	maxRetired  = 256
)

// keyStage is how far a peer has gone over to a new key. Every member finishes
// one stage before any begins the next, so no packet is ever refused.
type keyStage uint8

const (
	acceptNew keyStage = iota + 1
	sendNew
	dropOld
)

type fingerprint [sha256.Size]byte

func fingerprintOf(k wire.Key) fingerprint { return sha256.Sum256(k[:]) }

// keyring is the keys in use, and what is needed to recognise an outdated key file.
type keyring struct {
	wire.Keyring
	retired []fingerprint
}

// advance may skip stages, and repeating one changes nothing.
func (k *keyring) advance(stage keyStage, key wire.Key) {
	accept := slices.DeleteFunc(slices.Clone(k.Accept), func(other wire.Key) bool { return other == key })
	switch {
	case k.Send == key:
	case stage == acceptNew:
		accept = append(accept, key)
	default:
		accept = append(accept, k.Send)
		k.retired = append(k.retired[max(0, len(k.retired)+1-maxRetired):], fingerprintOf(k.Send))
		k.Send = key
	}
	k.Accept = accept[max(0, len(accept)-maxAccepted):]
	if stage == dropOld {
		k.Accept = nil
	}
}

func (k *keyring) encode() []byte {
	b := codec.AppendLen(slices.Clone(k.Send[:]), len(k.Accept))
	for _, key := range k.Accept {
		b = append(b, key[:]...)
	}
	b = codec.AppendLen(b, len(k.retired))
	for _, f := range k.retired {
		b = append(b, f[:]...)
	}
	return b
}

func readBlock[T ~[32]byte](r *codec.Reader) (block T) {
	copy(block[:], r.Take(len(block)))
	return block
}

func decodeKeyring(b []byte) (keyring, error) {
	r := codec.NewReader(b)
	k := keyring{Send: readBlock[wire.Key](&r)}
	for n := r.Len(); n > 0 && r.Err() == nil; n-- {
		k.Accept = append(k.Accept, readBlock[wire.Key](&r))
	}
	for n := r.Len(); n > 0 && r.Err() == nil; n-- {
		k.retired = append(k.retired, readBlock[fingerprint](&r))
	}
	return k, r.Done()
}

// loadKeys picks the keys to start with, and returns the records that are the
// roster's. The stored keys win over a given key that a rotation has replaced.
func loadKeys(given wire.Key, saved []roster.Record) (keyring, []roster.Record, error) {
	i := slices.IndexFunc(saved, func(r roster.Record) bool { return r.Key == keysRecord })
	if i < 0 {
		return keyring{Send: given}, saved, nil
	}
	k, err := decodeKeyring(saved[i].Value)
	if err != nil {
		return k, nil, errors.New("the data directory's record of keys is damaged: empty the directory, and start again with the current key")
	}
	if given != k.Send && !slices.Contains(k.retired, fingerprintOf(given)) {
		k.advance(dropOld, given)
	}
	return k, slices.Delete(slices.Clone(saved), i, i+1), nil
}
