package discovery

import (
	"math"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/peer/peer/wire"
)

func sampleMessages() []message {
	zoned := challenge{7, 123456, netip.MustParseAddrPort("[fe80::1%eth0]:7420")}
	return []message{
		{kind: kindBeacon, from: 1, seq: 2, moves: 3, beaconing: true, port: 7420},
		{kind: kindHello, from: 1, seq: 2, ask: zoned},
		{kind: kindHello, from: 1, seq: 2, ask: challenge{1, 1, address(0)}, answer: zoned},
		{kind: kindGossip, from: 1, seq: math.MaxUint64, moves: math.MaxUint32, to: 9, payload: make([]byte, wire.MaxPacket)},
	}
}

func TestMessagesSurviveEncoding(t *testing.T) {
	for _, m := range sampleMessages() {
		encoded := m.append(nil)
		if got, err := readMessage(m.kind, encoded); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%+v came back as %+v, %v", m, got, err)
		}
		if overhead := len(encoded) - len(m.payload); m.kind == kindGossip && overhead > messageOverhead {
			t.Errorf("gossip has %d bytes of overhead", overhead)
		}
	}
}

func FuzzMessage(f *testing.F) {
	for _, m := range sampleMessages() {
		f.Add(m.kind, m.append(nil))
	}
	f.Fuzz(func(t *testing.T, kind uint8, plain []byte) {
		m, err := readMessage(kind, plain)
		if err != nil {
			return
		}
		if again, err := readMessage(kind, m.append(nil)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func FuzzAddresses(f *testing.F) {
	f.Add(appendAddresses(nil, nil))
	f.Add(appendAddresses(nil, []netip.AddrPort{address(0), netip.MustParseAddrPort("[fd00::1]:1")}))
	f.Fuzz(func(t *testing.T, meta []byte) {
		addrs, _ := readAddresses(meta)
		if slices.ContainsFunc(addrs, func(a netip.AddrPort) bool { return !a.IsValid() }) {
			t.Fatalf("an invalid address in %v", addrs)
		}
	})
}

func FuzzJoin(f *testing.F) {
	for _, text := range []string{"host", "host:1", "[fe80::1%eth0]:7420", "[", "::"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if target, ok := parseJoin(text); ok && (target.host == "" || target.port == 0) {
			t.Fatalf("%q gives %+v", text, target)
		}
	})
}
