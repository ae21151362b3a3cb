package udp

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/peer/peer/internal/busy"
)

func open(t testing.TB) (*Socket, netip.AddrPort) {
	t.Helper()
	localhost := netip.MustParseAddr("127.0.0.1")
	s, err := Listen(localhost, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s, netip.AddrPortFrom(localhost, s.Port())
}

func newLoop(t *testing.T) *busy.Loop {
	t.Helper()
	loop, err := busy.NewLoop(false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(loop.Close)
	return loop
}

func expect(t *testing.T, s *Socket, from netip.AddrPort, want [][]byte) {
	t.Helper()
	loop := newLoop(t)
	defer time.AfterFunc(time.Minute, loop.Close).Stop()
	err := s.Serve(loop, func(packets []Packet) busy.Outcome {
		for _, p := range packets {
			if len(want) == 0 || p.Addr != from || !bytes.Equal(p.Data, want[0]) {
				t.Errorf("unexpected packet from %v, with %d still due: %v", p.Addr, len(want), p.Data)
				return busy.Stop
			}
			want = want[1:]
		}
		if len(want) == 0 {
			return busy.Stop
		}
		return busy.Served
	})
	if err != nil {
		t.Fatalf("%d packets are still due: %v", len(want), err)
	}
}

func TestLongBatchArrivesWholeAndInOrder(t *testing.T) {
	a, from := open(t)
	b, to := open(t)
	var batch Batch
	var want [][]byte
	for i := range 70 {
		want = append(want, bytes.Repeat([]byte{byte(i)}, i*17))
		batch.Add(to, want[i])
	}
	a.Write(&batch)
	if batch.Len() != 0 {
		t.Errorf("%d packets are left in the batch", batch.Len())
	}
	expect(t, b, from, want)
}

func TestBadDestinationsSpareTheRest(t *testing.T) {
	a, from := open(t)
	b, to := open(t)
	var batch Batch
	var want [][]byte
	for i, bad := range []netip.AddrPort{{}, netip.MustParseAddrPort("[::1]:9"), netip.MustParseAddrPort("127.0.0.1:0")} {
		if err := a.SendTo([]byte("lost"), bad); err == nil {
			t.Errorf("SendTo(%v) succeeded", bad)
		}
		want = append(want, []byte{byte(i)})
		batch.Add(bad, []byte("lost"))
		batch.Add(to, want[i])
	}
	a.Write(&batch)
	expect(t, b, from, want)
}

func TestCloseEndsServeAndFreesThePort(t *testing.T) {
	s, addr := open(t)
	loop, closed := newLoop(t), make(chan error)
	go func() {
		loop.Close()
		closed <- s.Close()
	}()
	if err := s.Serve(loop, func([]Packet) busy.Outcome { return busy.Served }); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("Serve: %v", err)
	}
	if err := <-closed; err != nil {
		t.Fatal(err)
	}
	again, err := Listen(addr.Addr(), addr.Port())
	if err != nil {
		t.Fatal(err)
	}
	again.Close()
}

func TestPortInUse(t *testing.T) {
	_, addr := open(t)
	if _, err := Listen(addr.Addr(), addr.Port()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("Listen: %v", err)
	}
}

// exchange returns a function that sends one packet and reads it.
func exchange(t testing.TB) func() {
	a, _ := open(t)
	b, to := open(t)
	var batch Batch
	packet := make([]byte, 64)
	read := func(fd uintptr) {
		for _, err := b.read(fd); err != nil; _, err = b.read(fd) {
			if !errors.Is(err, syscall.EAGAIN) {
				t.Fatal(err)
			}
		}
	}
	return func() {
		batch.Add(to, packet)
		a.Write(&batch)
		if err := b.raw.Control(read); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkWriteAndRead(b *testing.B) {
	b.ReportAllocs()
	for step := exchange(b); b.Loop(); {
		step()
	}
}
