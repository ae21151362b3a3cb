// Package codec reads and writes the fields of binary messages. Numbers are
// varints; strings and byte slices carry their length.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports a message that is cut short, too long or out of range.
var ErrMalformed = errors.New("malformed message")

// Unsigned is any unsigned field type.
type Unsigned interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Signed is any signed field type.
type Signed interface{ ~int | ~int32 | ~int64 }

// AppendUint appends an unsigned number.
func AppendUint[T Unsigned](b []byte, v T) []byte { return binary.AppendUvarint(b, uint64(v)) }

// AppendInt appends a signed number.
func AppendInt[T Signed](b []byte, v T) []byte { return binary.AppendVarint(b, int64(v)) }

// AppendID appends a random 64-bit id, which a varint would only lengthen.
func AppendID[T ~uint64](b []byte, v T) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendLen appends the length of a list, for Reader.Len.
func AppendLen(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

// AppendText appends a string or byte slice.
func AppendText[T ~string | ~[]byte](b []byte, v T) []byte { return append(AppendLen(b, len(v)), v...) }

// AppendBool appends a flag.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// Reader takes fields off the front of a message. After the first fault every
// read gives zero, so a decoder checks once, with Err or Done.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from b, without copying it.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Fail marks the message as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err is ErrMalformed if a read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Done is like Err, and also fails if bytes are left over.
func (r *Reader) Done() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.Err()
}

// Rest is what has not been read yet.
func (r *Reader) Rest() []byte { return r.rest }

// Take reads the next n bytes. The result aliases the message.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Len reads a list's length. It is at most the bytes left, so a decoder may allocate by it.
func (r *Reader) Len() int {
	n := r.Uint[uint64]()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendText wrote. The result aliases the message.
func (r *Reader) Bytes() []byte { return r.Take(r.Len()) }

// Text reads a copy of what AppendText wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Uint[uint8]() != 0 }

// Uint reads an unsigned number that must fit T.
func (r *Reader) Uint[T Unsigned]() T {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || uint64(T(v)) != v {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return T(v)
}

// Int reads a signed number that must fit T.
func (r *Reader) Int[T Signed]() T {
	v, n := binary.Varint(r.rest)
	if n <= 0 || int64(T(v)) != v {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return T(v)
}

// ID reads what AppendID wrote.
func (r *Reader) ID[T ~uint64]() T {
	b := r.Take(8)
	if b == nil {
		return 0
	}
	return T(binary.BigEndian.Uint64(b))
}
