package wire

import (
	"bytes"
	"crypto/rand"
	"errors"
	"sync/atomic"
)

// Reasons why a packet cannot be opened.
var (
	ErrOtherKey     = errors.New("packet sealed with another cluster key")
	ErrOtherVersion = errors.New("packet of another wire version")
	ErrJunk         = errors.New("not a valid packet")
)

const (
	// magic follows the first byte in every wire version. It tells a peer with
	// another key or version from junk.
	magic = "peer"

	keyIDSize      = 4
	saltSize       = 16
	keyIDOffset    = 1 + len(magic)
	saltOffset     = keyIDOffset + keyIDSize
	envelopeHeader = saltOffset + saltSize

	// EnvelopeOverhead is how many bytes Seal adds.
	EnvelopeOverhead = envelopeHeader + tagSize
)

// Envelope seals packets that stand alone, outside any link. It is safe for
// concurrent use, and gives no protection against replay.
type Envelope struct {
	keys atomic.Pointer[[]namedKey] // the sending key first
}

type namedKey struct {
	key Key
	id  [keyIDSize]byte
}

// NewEnvelope returns an Envelope that uses keys.
func NewEnvelope(keys Keyring) *Envelope {
	e := new(Envelope)
	e.SetKeys(keys)
	return e
}

// SetKeys replaces the keyring.
func (e *Envelope) SetKeys(keys Keyring) {
	var named []namedKey
	for _, k := range keys.all() {
		id := k.derive(nil, "key id")
		named = append(named, namedKey{k, [keyIDSize]byte(id[:])})
	}
	e.keys.Store(&named)
}

// Seal appends a packet that carries plain to dst, which must not overlap it.
// The packet's type is kind, from FirstDiscoveryKind to 15.
func (e *Envelope) Seal(dst []byte, kind uint8, plain []byte) []byte {
	if kind < FirstDiscoveryKind || kind > kindMask {
		panic("wire: an envelope's kind must be from 8 to 15")
	}
	var salt [saltSize]byte
	rand.Read(salt[:])
	return e.seal(dst, kind, salt, plain)
}

// seal makes a key for this one packet from salt, so the nonce can be zero.
func (e *Envelope) seal(dst []byte, kind uint8, salt [saltSize]byte, plain []byte) []byte {
	k := (*e.keys.Load())[0]
	header := make([]byte, 0, envelopeHeader)
	header = append(header, firstByte(kind))
	header = append(header, magic...)
	header = append(header, k.id[:]...)
	header = append(header, salt[:]...)
	return k.key.derive(salt[:], "envelope").aead().Seal(append(dst, header...), make([]byte, nonceSize), plain, header)
}

// Open appends the content of packet to dst, which must not overlap it. The
// error is ErrOtherKey, ErrOtherVersion or ErrJunk.
func (e *Envelope) Open(dst, packet []byte) (kind uint8, plain []byte, err error) {
	switch {
	case len(packet) < keyIDOffset || string(packet[1:keyIDOffset]) != magic:
		return 0, nil, ErrJunk
	case VersionOf(packet) != Version:
		return 0, nil, ErrOtherVersion
	case len(packet) < EnvelopeOverhead:
		return 0, nil, ErrJunk
	}
	header, sealed := packet[:envelopeHeader], packet[envelopeHeader:]
	refusal := ErrOtherKey
	for _, k := range *e.keys.Load() {
		if !bytes.Equal(k.id[:], header[keyIDOffset:saltOffset]) {
			continue
		}
		aead := k.key.derive(header[saltOffset:], "envelope").aead()
		if plain, err = aead.Open(dst, make([]byte, nonceSize), sealed, header); err == nil {
			return packet[0] & kindMask, plain, nil
		}
		refusal = ErrJunk
	}
	return 0, nil, refusal
}
