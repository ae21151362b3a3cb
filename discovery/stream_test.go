package discovery

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/peer/peer/wire"
)

// tape is a connection that plays its input and records each write.
type tape struct {
	net.Conn
	input  io.Reader
	frames [][]byte
}

func (t *tape) Read(p []byte) (int, error) { return t.input.Read(p) }

func (t *tape) Write(p []byte) (int, error) {
	t.frames = append(t.frames, bytes.Clone(p))
	if t.Conn == nil {
		return len(p), nil
	}
	return t.Conn.Write(p)
}

func playing(frames ...[]byte) *tape { return &tape{input: bytes.NewReader(slices.Concat(frames...))} }

// converse sends text over a new stream, and returns the listener and what each side wrote.
func converse(t testing.TB, envelope *wire.Envelope, text []byte) (listener *stream, called, answered [][]byte) {
	near, far := net.Pipe()
	calling, answering := &tape{Conn: near, input: near}, &tape{Conn: far, input: far}
	sent := make(chan error, 1)
	go func() {
		s := newStream(calling, envelope)
		err := s.call()
		if err == nil {
			_, err = s.Write(text)
		}
		sent <- errors.Join(err, s.Close())
	}()
	listener = newStream(answering, envelope)
	if err := listener.answer(); err != nil {
		t.Fatal(err)
	}
	got, err := io.ReadAll(listener)
	if err := errors.Join(err, <-sent); err != nil || !bytes.Equal(got, text) {
		t.Fatalf("%d of %d bytes arrived: %v", len(got), len(text), err)
	}
	return listener, calling.frames, answering.frames
}

func TestRecordedStreamFitsNoNewConnection(t *testing.T) {
	envelope := wire.NewEnvelope(newKeys())
	_, called, answered := converse(t, envelope, bytes.Repeat([]byte("secret"), maxFrameData))
	if bytes.Contains(slices.Concat(called...), []byte("secret")) {
		t.Error("the text is not hidden")
	}
	if err := newStream(playing(called...), envelope).answer(); !errors.Is(err, errStream) {
		t.Errorf("recorded caller: %v", err)
	}
	if err := newStream(playing(answered...), envelope).call(); !errors.Is(err, errStream) {
		t.Errorf("recorded listener: %v", err)
	}
}

func TestFrameCannotBeRepeatedOrReflected(t *testing.T) {
	listener, called, answered := converse(t, wire.NewEnvelope(newKeys()), []byte("text"))
	listener.Conn = playing(called[2])
	if _, err := listener.Read(make([]byte, 8)); !errors.Is(err, errStream) {
		t.Errorf("repeated: %v", err)
	}
	listener.Conn, listener.received = playing(answered[0]), 0
	if _, err := listener.Read(make([]byte, 8)); !errors.Is(err, errStream) {
		t.Errorf("reflected: %v", err)
	}
}

func TestCallerWithAnotherKeyGetsNoReply(t *testing.T) {
	_, called, _ := converse(t, wire.NewEnvelope(newKeys()), nil)
	conn := playing(called...)
	if err := newStream(conn, wire.NewEnvelope(newKeys())).answer(); !errors.Is(err, wire.ErrOtherKey) || len(conn.frames) > 0 {
		t.Fatalf("%v, after %d frames", err, len(conn.frames))
	}
}

func FuzzStream(f *testing.F) {
	envelope := wire.NewEnvelope(wire.Keyring{Send: wire.Key{1}})
	_, called, _ := converse(f, envelope, []byte("text"))
	f.Add(slices.Concat(called...))
	f.Add([]byte{0xff, 0xff})
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, input []byte) {
		// Raw, and as the content of a well-sealed frame.
		sealed := playing()
		if err := newStream(sealed, envelope).writeFrame(kindStreamData, input); err != nil {
			t.Fatal(err)
		}
		for _, conn := range []*tape{playing(input), playing(called[0], sealed.frames[0])} {
			if newStream(conn, envelope).answer() == nil {
				t.Fatal("the handshake passed without the fresh nonce")
			}
		}
	})
}
