package discovery

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/peer/peer/internal/busy"
	"github.com/peer/peer/internal/ids"
	"github.com/peer/peer/internal/udp"
	"github.com/peer/peer/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testPeer is a service on loopback, with the read loop that the daemon supplies.
type testPeer struct {
	*Service
	loop *busy.Loop
	addr netip.AddrPort

	guard sync.Mutex
	seen  map[ids.Session]netip.AddrPort
	log   bytes.Buffer
}

func (p *testPeer) Write(b []byte) (int, error) {
	p.guard.Lock()
	defer p.guard.Unlock()
	return p.log.Write(b)
}

func (p *testPeer) logged() string {
	p.guard.Lock()
	defer p.guard.Unlock()
	return p.log.String()
}

func (p *testPeer) sees(other *testPeer) bool {
	p.guard.Lock()
	defer p.guard.Unlock()
	return p.seen[other.config.Session] == other.addr
}

func newKeys() wire.Keyring { return wire.Keyring{Send: wire.NewKey()} }

func start(t *testing.T, config Config) *testPeer {
	t.Helper()
	p := &testPeer{seen: map[ids.Session]netip.AddrPort{}}
	config.Interface, config.Session = "lo", ids.Session(rand.Uint64())
	config.Log = slog.New(slog.NewTextHandler(p, nil))
	config.Sighted = func(s ids.Session, addr netip.AddrPort) {
		p.guard.Lock()
		defer p.guard.Unlock()
		p.seen[s] = addr
	}
	if config.Port == 0 {
		config.Port = freeAddress(t).Port()
	}
	var err error
	if p.Service, err = Start(config); err != nil {
		t.Fatal(err)
	}
	p.addr = netip.AddrPortFrom(p.selector.loopback, p.Socket().Port())
	t.Cleanup(func() { p.Close() })
	if p.loop, err = busy.NewLoop(false); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Socket().Serve(p.loop, func(packets []udp.Packet) busy.Outcome {
			for _, packet := range packets {
				p.Receive(packet.Addr, packet.Data)
			}
			return busy.Served
		})
	}()
	return p
}

func (p *testPeer) Close() error {
	p.loop.Close()
	return p.Service.Close()
}

// freeAddress picks a port below the range that the kernel hands to other tests.
func freeAddress(t *testing.T) netip.AddrPort {
	for range 100 {
		addr := netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", 10000+rand.N(20000)))
		if socket, listener, err := listenBoth(addr.Addr(), addr.Port()); err == nil {
			socket.Close()
			listener.Close()
			return addr
		}
	}
	t.Fatal("no free port")
	return netip.AddrPort{}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func allMeet(t *testing.T, peers ...*testPeer) {
	t.Helper()
	for _, p := range peers {
		for _, other := range peers {
			eventually(t, fmt.Sprint(p.addr, " sees ", other.addr), func() bool { return p == other || p.sees(other) })
		}
	}
}

func (p *testPeer) warns(about string) bool {
	return slices.ContainsFunc(p.Report().Warnings(), func(line string) bool { return strings.Contains(line, about) })
}

func joining(keys wire.Keyring, addr netip.AddrPort) Config {
	return Config{Keys: keys, NoMulticast: true, Join: []string{addr.String()}}
}

func TestBeaconsAloneIntroducePeersOnDifferentPorts(t *testing.T) {
	keys := newKeys()
	var peers []*testPeer
	for range 3 {
		p := start(t, Config{Keys: keys})
		p.listener.Close() // as if TCP were blocked
		peers = append(peers, p)
	}
	allMeet(t, peers...)
	eventually(t, "multicast is reported", func() bool { return peers[0].Report().Multicast == MulticastHeard })
}

func TestOneJoinAddressTeachesTheRest(t *testing.T) {
	keys := newKeys()
	peers := []*testPeer{start(t, Config{Keys: keys, NoMulticast: true})}
	for i := range 5 {
		peers = append(peers, start(t, joining(keys, peers[i].addr)))
	}
	allMeet(t, peers...)
	for _, p := range peers {
		if r := p.Report(); len(r.Warnings()) > 0 || p.logged() != "" {
			t.Errorf("all is well, but: %q %s", r.Warnings(), p.logged())
		}
	}
}

func TestJoinWaitsForItsPeerAndFindsItAgainAfterARestart(t *testing.T) {
	t.Parallel()
	keys, addr := newKeys(), freeAddress(t)
	a, b := start(t, joining(keys, addr)), start(t, joining(keys, addr))
	eventually(t, "the failure is reported", func() bool { return a.warns("cannot join") })
	for range 2 {
		seed := start(t, Config{Keys: keys, NoMulticast: true, Port: addr.Port()})
		allMeet(t, seed, a, b)
		eventually(t, "the warning ends", func() bool { return !a.warns("cannot join") })
		seed.Close()
	}
}

func TestClustersWithOtherKeysStayApartAndSaySo(t *testing.T) {
	t.Parallel()
	a, b := start(t, Config{Keys: newKeys()}), start(t, Config{Keys: newKeys()})
	eventually(t, "the other key is logged", func() bool { return strings.Contains(a.logged(), "another key") })
	if r := a.Report(); a.sees(b) || b.sees(a) || r.Peers != 0 || len(r.OtherKeys) == 0 {
		t.Fatalf("%+v", r)
	}

	b.SetKeys(a.config.Keys)
	allMeet(t, a, b)
	if a.warns("another key") {
		t.Error("still warns, though it has a peer")
	}
}

func TestJunkIsCountedAndGetsNoReply(t *testing.T) {
	p := start(t, Config{Keys: newKeys(), NoMulticast: true})
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(p.addr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	hello := message{kind: kindHello, from: 1, seq: 1, ask: challenge{1, 1, p.addr}}
	good := p.envelope.Seal(nil, kindHello, hello.append(nil))
	junk := [][]byte{
		{}, good[:len(good)-1], append([]byte{good[0] + 0x10}, good[1:]...),
		wire.NewEnvelope(newKeys()).Seal(nil, kindHello, hello.append(nil)),
		p.envelope.Seal(nil, kindHello, []byte("malformed")),
	}
	hello.ask.at = 2
	for _, packet := range append(junk, p.envelope.Seal(nil, kindHello, hello.append(nil))) {
		if _, err := conn.Write(packet); err != nil {
			t.Fatal(err)
		}
	}

	// Packets are handled in order, so the first reply must be to the last one.
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	buffer := make([]byte, wire.MaxPacket)
	n, _ := conn.Read(buffer)
	kind, plain, _ := p.envelope.Open(nil, buffer[:n])
	if reply, err := readMessage(kind, plain); err != nil || reply.answer != hello.ask {
		t.Fatalf("first reply: %+v, %v", reply, err)
	}
	if r := p.Report(); r.Junk != uint64(len(junk)) || len(r.OtherKeys) != 1 || len(r.OtherVersions) != 1 || r.Peers != 0 {
		t.Fatalf("%+v", r)
	}
}

func TestPeerThatSendsBeaconsButNeverAnswersIsReported(t *testing.T) {
	t.Parallel()
	keys := newKeys()
	blocked := start(t, Config{Keys: keys})
	blocked.Socket().Close()
	p := start(t, Config{Keys: keys})
	eventually(t, "the port is reported", func() bool { return slices.Contains(p.Report().Unreachable, blocked.addr) })
	if p.sees(blocked) || !p.warns("blocked") {
		t.Fatalf("%+v", p.Report())
	}
}

func TestCloseEndsAProbeOfADeadPeer(t *testing.T) {
	keys := newKeys()
	a := start(t, Config{Keys: keys, NoMulticast: true})
	b := start(t, joining(keys, a.addr))
	eventually(t, "they gossip", func() bool { return a.census().members == 1 })
	b.Close()
	probed := func() int {
		a.gossip.transport.mu.Lock()
		defer a.gossip.transport.mu.Unlock()
		return a.gossip.transport.probed
	}
	before := probed()
	eventually(t, "a probe is sent", func() bool { return probed() != before })
	a.Close()
	goleak.VerifyNone(t)
}

func TestPortZeroFallsBackToAFreePort(t *testing.T) {
	var ports [2]uint16
	for i := range ports {
		socket, listener, err := listen(netip.MustParseAddr("127.0.0.1"), 0)
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		defer listener.Close()
		ports[i] = socket.Port()
	}
	if ports[0] == ports[1] {
		t.Fatalf("both have port %d", ports[0])
	}
}

func TestBadConfigIsOneLineWithTheNextStep(t *testing.T) {
	taken := start(t, Config{Keys: newKeys(), NoMulticast: true}).addr.Port()
	for want, config := range map[string]Config{
		"in use: stop the program":  {Interface: "lo", Port: taken},
		"beacons: choose another":   {Interface: "lo", Port: BeaconPort},
		"nor a CIDR: give one like": {Interface: "127.0.0.0/33"},
		"HOST[:PORT]: give one":     {Interface: "lo", Join: []string{"127.0.0.1:http"}},
		"interface: join 127.0.0.1": {Interface: "lo", Join: []string{"192.0.2.1"}},
	} {
		s, err := Start(config)
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
