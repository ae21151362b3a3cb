package wire

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
)

// Key is the secret that the peers of one cluster share. It prints as a
// placeholder under every fmt verb and in logs; only Text reveals it.
type Key [32]byte

const hiddenKey = "[hidden key]"

// NewKey returns a random key.
func NewKey() Key {
	var k Key
	rand.Read(k[:])
	return k
}

// ParseKey reads what Text wrote, as an editor may have saved it: with a byte
// order mark, CRLF, blank lines or surrounding space. Errors never quote text.
func ParseKey(text []byte) (Key, error) {
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return Key{}, keyError("is saved as UTF-16, not UTF-8")
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	want := base64.StdEncoding.EncodedLen(len(Key{}))
	switch {
	case len(text) == 0:
		return Key{}, keyError("is empty")
	case bytes.ContainsAny(text, "\r\n"):
		return Key{}, keyError("has more than one line")
	case len(text) != want:
		return Key{}, keyError(fmt.Sprintf("is %d characters long, not %d", len(text), want))
	}
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(Key{}) {
		return Key{}, keyError("is not 32 bytes in base64")
	}
	if Key(raw) == (Key{}) {
		return Key{}, keyError("is all zeros")
	}
	return Key(raw), nil
}

func keyError(cause string) error {
	return errors.New("the key " + cause + ": copy the cluster's key file again, or make a new key with `peer keygen`")
}

// Text is the key as one line of base64, with no line ending.
func (k Key) Text() string { return base64.StdEncoding.EncodeToString(k[:]) }

// String hides the key.
func (Key) String() string { return hiddenKey }

// Format hides the key from verbs that ignore String, such as %d and %#v.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hiddenKey) }

// LogValue hides the key.
func (Key) LogValue() slog.Value { return slog.StringValue(hiddenKey) }

// MarshalJSON hides the key inside a struct given to a JSON log.
func (Key) MarshalJSON() ([]byte, error) { return []byte(`"` + hiddenKey + `"`), nil }

// Keyring is the keys in use. To rotate without losing a message, every peer
// first adds the new key to Accept, then makes it Send, then drops the old one.
type Keyring struct {
	// Send seals all that is sent, and is also accepted.
	Send Key
	// Accept lists further keys that are still taken.
	Accept []Key
}

// all copies the distinct keys, Send first.
func (r Keyring) all() []Key {
	keys := []Key{r.Send}
	for _, k := range r.Accept {
		if !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}

// derive gives a subkey that is independent for each salt and purpose.
func (k Key) derive(salt []byte, purpose string) Key {
	return Key(must(hkdf.Key(sha256.New, k[:], salt, "peer 1 "+purpose, len(k))))
}

func (k Key) aead() cipher.AEAD { return must(cipher.NewGCM(must(aes.NewCipher(k[:])))) }

// must is for constructors that fail only on a wrong, and here constant, size.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
