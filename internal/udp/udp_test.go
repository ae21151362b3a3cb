package udp

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

func open(t testing.TB) (*Socket, netip.AddrPort) {
	t.Helper()
	localhost := netip.MustParseAddr("127.0.0.1")
	s, err := Listen(localhost, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	if err := s.conn.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return s, netip.AddrPortFrom(localhost, s.Port())
}

func expect(t *testing.T, s *Socket, from netip.AddrPort, want [][]byte) {
	t.Helper()
	for len(want) > 0 {
		packets, err := s.Read()
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range packets {
			if len(want) == 0 || p.Addr != from || !bytes.Equal(p.Data, want[0]) {
				t.Fatalf("unexpected packet from %v, with %d still due: %v", p.Addr, len(want), p.Data)
			}
			want = want[1:]
		}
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

func TestCloseEndsRead(t *testing.T) {
	s, _ := open(t)
	go s.Close()
	if _, err := s.Read(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("Read: %v", err)
	}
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
	return func() {
		batch.Add(to, packet)
		a.Write(&batch)
		if _, err := b.Read(); err != nil {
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
