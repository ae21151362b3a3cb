package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/peer/peer/discovery"
	"github.com/peer/peer/internal/lab"
	"github.com/peer/peer/wire"
)

func TestRecordedAndAlteredPacketsChangeNothing(t *testing.T) {
	const booked = "booked-in-secret"
	l := newLAN(t, lab.Config{Stack: lab.IPv4Only})
	peers := l.founders(3)
	tap := l.tap(hosts(peers...)...)
	l.form(peers...)
	// The recording has a founding, requests, releases, an election, a leave and a join.
	l.exercise(peers...)
	l.occupy(peers[0])()
	l.run(peers[1], "acquire", booked)
	l.run(peers[1], "release", booked)
	l.must(peers[2].Stop())
	l.up(peers[2])
	l.settle(peers...)
	fence := l.run(peers[1], "acquire", booked)
	wantBooked := func() {
		l.Helper()
		if lock := l.listed(peers[0], booked); len(lock.Holders) != 1 || fmt.Sprint(lock.Holders[0].Fence) != fence {
			l.Fatalf("want %s still booked with token %s: %+v", booked, fence, lock)
		}
	}
	wantBooked()
	recording := l.awaitEveryKind(tap)
	for _, p := range recording {
		for _, name := range []string{booked, "-probe", "held-on-", "led-by-", "central-"} {
			if bytes.Contains(p.data, []byte(name)) {
				t.Fatalf("a packet from %v to %v shows %q: %q", p.from, p.to, name, p.data)
			}
		}
	}

	wantUndisturbed := l.occupy(peers[0])
	before := l.standing(peers...)
	l.sendJunk(tap, recording, peers...)
	l.replay(l.host("replayer"), recording)
	if after := l.standing(peers...); after != before {
		t.Fatalf("the packets had an effect:\n%s\nbecame\n%s", before, after)
	}
	wantUndisturbed()
	wantBooked()

	// One voter restarts alone, and hears the others' old packets from their own addresses.
	for _, p := range peers {
		l.must(p.Kill())
	}
	alone := peers[0]
	l.up(alone)
	before = l.standing(alone)
	waiter := l.probes[0].visit(alone)
	l.sendJunk(tap, recording, alone)
	for _, p := range peers[1:] {
		l.replay(p.Host, slices.DeleteFunc(slices.Clone(recording), func(sent packet) bool { return sent.from.Addr() != p.Host.Addr() }))
	}
	if after := l.standing(alone); after != before || l.status(alone).Ready || !waiter.Running() {
		t.Fatalf("the packets had an effect after a restart:\n%s\nbecame\n%s", before, after)
	}
	l.up(peers[1:]...)
	l.wantExit(waiter, 0)
	l.healthy(peers...)
	wantBooked()
}

// standing is what a join, a grant or a lost hold would change.
func (l *lan) standing(peers ...*lab.Peer) (text string) {
	l.Helper()
	for _, p := range peers {
		s := l.status(p)
		text += fmt.Sprintf("%s: ready %v, epoch %d, %d members, %d grants, %d lost; ", s.Name, s.Ready, s.Epoch, len(s.Members), s.Counters.Grants, s.Counters.LostHolds)
	}
	return text
}

func (p packet) kind() string {
	switch {
	case p.tcp:
		return "gossip stream"
	case p.to.Addr().IsMulticast():
		return "beacon"
	case wire.ForDiscovery(p.data):
		return "discovery packet"
	}
	return "link packet"
}

func (l *lan) awaitEveryKind(tap *tap) (recording []packet) {
	l.Helper()
	l.eventually(func() error {
		recording = tap.recording()
		kinds := map[string]int{}
		for _, p := range recording {
			kinds[p.kind()]++
		}
		if len(kinds) != 4 {
			return fmt.Errorf("the recording has only %v", kinds)
		}
		return nil
	})
	return recording
}

// udpSocket opens a socket on the host that can also send multicast.
func (l *lan) udpSocket(h *lab.Host) (socket *net.UDPConn) {
	l.Helper()
	l.must(h.IP("route replace 224.0.0.0/4 dev eth0"))
	l.must(h.Do(func() (err error) {
		socket, err = net.ListenUDP("udp4", nil)
		return err
	}))
	l.Cleanup(func() { socket.Close() })
	return socket
}

// tell sends data over a new connection from the host, and returns the reply.
func (l *lan) tell(h *lab.Host, to netip.AddrPort, data []byte) (reply []byte, err error) {
	var conn *net.TCPConn
	err = h.Do(func() (err error) {
		conn, err = net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(to))
		return err
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	l.must(conn.SetDeadline(time.Now().Add(patience)))
	// The peer may hang up at any point, so errors here tell nothing.
	_, _ = conn.Write(data)
	_ = conn.CloseWrite()
	reply, _ = io.ReadAll(conn)
	return reply, nil
}

// replay sends the packets again from the host, each to where it first went.
func (l *lan) replay(h *lab.Host, recording []packet) {
	l.Helper()
	socket, streams := l.udpSocket(h), map[[2]netip.AddrPort][]byte{}
	for i, p := range recording {
		if ends := [2]netip.AddrPort{p.from, p.to}; p.tcp {
			streams[ends] = append(streams[ends], p.data...)
			continue
		}
		_, err := socket.WriteToUDPAddrPort(p.data, p.to)
		l.must(err)
		if i%4 == 0 {
			time.Sleep(time.Millisecond) // a flood would only overflow the peers' sockets
		}
	}
	for ends, data := range streams {
		if ends[1].Port() == discovery.DefaultPort {
			_, _ = l.tell(h, ends[1], data) // that peer may be down
		}
	}
}

// sendJunk has a new host send random bytes, and recorded packets with a bit
// flipped or their end cut off. Each must be counted, and none answered.
func (l *lan) sendJunk(tap *tap, recording []packet, peers ...*lab.Peer) {
	l.Helper()
	const batches, batchSize = 4, 60
	stranger, random := l.host("stranger"), rand.New(rand.NewPCG(1, 2))
	socket := l.udpSocket(stranger)
	for _, p := range peers {
		address := netip.AddrPortFrom(p.Host.Addr(), discovery.DefaultPort)
		models := slices.DeleteFunc(slices.Clone(recording), func(r packet) bool { return r.tcp || r.to != address && !r.to.Addr().IsMulticast() })
		for range batches {
			want := l.status(p).Counters.PacketsDropped + batchSize
			for range batchSize {
				model := models[random.IntN(len(models))]
				_, err := socket.WriteToUDPAddrPort(spoil(random, model.data), model.to)
				l.must(err)
			}
			l.eventually(func() error {
				if got := l.status(p).Counters.PacketsDropped; got < want {
					return fmt.Errorf("%s has counted %d bad packets, want %d", p.Host.Name, got, want)
				}
				return nil
			})
			reply, err := l.tell(stranger, address, spoil(random, models[0].data))
			if l.must(err); len(reply) > 0 {
				l.Fatalf("%s answered a stream of junk: %q", p.Host.Name, reply)
			}
		}
	}
	time.Sleep(l.lease(peers[0])) // time for a reply, were there one
	for _, p := range tap.recording() {
		if p.to.Addr() == stranger.Addr() {
			l.Fatalf("%v answered junk with a %s", p.from, p.kind())
		}
	}
}

func spoil(random *rand.Rand, sound []byte) []byte {
	junk := slices.Clone(sound)
	switch random.IntN(4) {
	case 0:
		junk = make([]byte, 1+random.IntN(1400))
		for i := range junk {
			junk[i] = byte(random.Uint32())
		}
	case 1:
		junk = junk[:random.IntN(len(junk))]
	default:
		junk[random.IntN(len(junk))] ^= 1 << random.IntN(8)
	}
	return junk
}
