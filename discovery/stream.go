package discovery

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/peer/peer/internal/codec"
	"github.com/peer/peer/wire"
)

const (
	maxFrameData = 16 << 10
	maxFrame     = maxFrameData + 64 + wire.EnvelopeOverhead
)

var errStream = errors.New("stream is damaged or replayed")

type nonce [16]byte

// stream seals a TCP connection. Each side picks a nonce, and takes only frames
// that name it and are numbered in order, so no recording fits a new connection.
//
//	caller:   open(caller's nonce)
//	listener: data(caller's nonce, 0, listener's nonce)
//	caller:   data(listener's nonce, 0, nothing)
type stream struct {
	net.Conn
	envelope       *wire.Envelope
	ours, theirs   nonce
	sent, received uint64
	unread         []byte
}

func newStream(conn net.Conn, envelope *wire.Envelope) *stream {
	s := &stream{Conn: conn, envelope: envelope}
	_, _ = rand.Read(s.ours[:]) // never fails
	return s
}

// call is the caller's half of the handshake.
func (s *stream) call() error {
	if err := s.writeFrame(kindStreamOpen, s.ours[:]); err != nil {
		return err
	}
	if err := s.takeNonce(s.readData()); err != nil {
		return err
	}
	return s.writeData(nil)
}

// answer is the listener's half of the handshake.
func (s *stream) answer() error {
	if err := s.takeNonce(s.readFrame(kindStreamOpen)); err != nil {
		return err
	}
	err := s.writeData(s.ours[:])
	if err == nil {
		s.unread, err = s.readData()
	}
	return err
}

func (s *stream) takeNonce(b []byte, err error) error {
	if err != nil {
		return err
	}
	if len(b) != len(s.theirs) {
		return errStream
	}
	s.theirs = nonce(b)
	return nil
}

func (s *stream) Read(p []byte) (n int, err error) {
	for len(s.unread) == 0 {
		if s.unread, err = s.readData(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(p []byte) (n int, err error) {
	for data := range slices.Chunk(p, maxFrameData) {
		if err := s.writeData(data); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

func (s *stream) writeData(data []byte) error {
	plain := append(codec.AppendUint(slices.Clone(s.theirs[:]), s.sent), data...)
	s.sent++
	return s.writeFrame(kindStreamData, plain)
}

func (s *stream) readData() ([]byte, error) {
	plain, err := s.readFrame(kindStreamData)
	if err != nil {
		return nil, err
	}
	r := codec.NewReader(plain)
	named, number := r.Take(len(s.ours)), r.Uint[uint64]()
	if r.Err() != nil || nonce(named) != s.ours || number != s.received {
		return nil, errStream
	}
	s.received++
	return r.Rest(), nil
}

func (s *stream) writeFrame(kind uint8, plain []byte) error {
	frame := s.envelope.Seal(make([]byte, 2, 2+wire.EnvelopeOverhead+len(plain)), kind, plain)
	binary.BigEndian.PutUint16(frame, uint16(len(frame)-2))
	_, err := s.Conn.Write(frame)
	return err
}

func (s *stream) readFrame(want uint8) ([]byte, error) {
	var header [2]byte
	if _, err := io.ReadFull(s.Conn, header[:]); err != nil {
		return nil, err
	}
	length := int(binary.BigEndian.Uint16(header[:]))
	if length > maxFrame {
		return nil, errStream
	}
	sealed := make([]byte, length)
	if _, err := io.ReadFull(s.Conn, sealed); err != nil {
		return nil, err
	}
	kind, plain, err := s.envelope.Open(nil, sealed)
	if err == nil && kind != want {
		return nil, errStream
	}
	return plain, err
}
