package local

import (
	"encoding/binary"
	"errors"
	"io"
	"syscall"

	"github.com/peer/peer/internal/codec"
)

// frameReader splits a stream into frames. A failed read loses nothing, so it
// can be tried again after a timeout.
type frameReader struct {
	from       io.Reader
	limit      int
	buf        []byte
	start, end int
}

const (
	smallBuffer = 1 << 10
	// busyBuffer is as far as a buffer grows merely because reads keep filling it.
	busyBuffer = 64 << 10
	// fairShare is how much one socket of a loop is read at a turn.
	fairShare = 4 << 10
)

// buffered reports whether next would return without reading.
func (r *frameReader) buffered() bool {
	have := r.end - r.start
	return have >= lengthSize && (uint64(have-lengthSize) >= r.announced() || r.announced() > uint64(r.limit))
}

func (r *frameReader) announced() uint64 { return uint64(binary.BigEndian.Uint32(r.buf[r.start:])) }

// next decodes the next frame into f, whose body is valid until the next call.
func (r *frameReader) next(f *frame) error {
	for !r.buffered() {
		n, err := r.from.Read(r.room())
		if r.end += n; n == 0 && err != nil {
			return err
		}
	}
	if r.announced() > uint64(r.limit) {
		return codec.ErrMalformed
	}
	body := r.buf[r.start+lengthSize:][:r.announced()]
	r.start += lengthSize + len(body)
	return f.decode(body)
}

// fillNow takes some of what the socket has, and reports whether there may be more.
func (r *frameReader) fillNow(fd uintptr) (bool, error) {
	room := r.room()
	n, err := readNow(int(fd), room[:min(len(room), fairShare)])
	switch {
	case n > 0 || errors.Is(err, syscall.EINTR):
		r.end += max(n, 0)
		return true, nil
	case err == nil:
		return false, io.EOF
	case errors.Is(err, syscall.EAGAIN):
		return false, nil
	}
	return false, err
}

// room grows the buffer only as bytes arrive, so a false length costs nothing.
func (r *frameReader) room() []byte {
	unread := r.buf[r.start:r.end]
	if r.end == len(r.buf) && (r.start == 0 || len(r.buf) < busyBuffer) {
		r.buf = make([]byte, max(2*len(r.buf), smallBuffer))
		copy(r.buf, unread)
	} else if r.start > 0 {
		copy(r.buf, unread)
	}
	r.start, r.end = 0, len(unread)
	return r.buf[r.end:]
}
