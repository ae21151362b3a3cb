package wire

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/peer/peer/internal/ids"
)

// chaos drives random traffic and faults, and remembers what was sent.
type chaos struct {
	*network
	sent      map[ids.Session]map[stream][]sentMessage
	datagrams int
	keys      Keyring
	keeping   bool
}

type sentMessage struct {
	size  int
	batch int // messages between two discards share one
	spare bool
}

func runChaos(t *testing.T, seed uint64, keeping bool) *chaos {
	c := &chaos{network: newNetwork(t, seed, 4), sent: map[ids.Session]map[stream][]sentMessage{}, keys: testKeys, keeping: keeping}
	c.loss, c.duplication = 0.3*c.random.Float64(), 0.1*c.random.Float64()
	c.jitter = time.Duration(c.random.Int64N(int64(3 * ms)))
	c.introduce()
	for range 300 {
		c.step()
	}
	clear(c.cuts)
	c.keeping = true
	c.introduce()
	c.eachStream(func(a, b *node, lane Lane) { c.send(a, b, lane, 4) })
	drained := func() bool {
		backlog := 0
		c.eachStream(func(a, b *node, lane Lane) { backlog += a.Backlog(b.session, lane) })
		return backlog == 0
	}
	if !c.runUntil(25*time.Second, drained) {
		t.Fatal("messages are still waiting long after the network healed")
	}
	return c
}

func (c *chaos) introduce() {
	if c.keeping {
		c.keepAll()
	}
	c.sightAll()
}

func (c *chaos) eachStream(f func(a, b *node, lane Lane)) {
	for _, a := range c.nodes {
		for _, b := range c.nodes {
			if a != b {
				f(a, b, Locks)
				f(a, b, Bulk)
			}
		}
	}
}

func (c *chaos) send(a, b *node, lane Lane, size int) {
	if c.sent[a.session] == nil {
		c.sent[a.session] = map[stream][]sentMessage{}
	}
	log := c.sent[a.session][stream{b.session, lane}]
	m := sentMessage{size: size, spare: !c.keeping}
	if len(log) > 0 {
		last := log[len(log)-1]
		m.batch = last.batch
		if last.spare {
			m.batch++
		}
	}
	a.send(b, lane, numbered(len(log), size))
	c.sent[a.session][stream{b.session, lane}] = append(log, m)
}

func (c *chaos) step() {
	order := c.random.Perm(len(c.nodes))
	a, b, lane := c.nodes[order[0]], c.nodes[order[1]], Lane(c.random.IntN(lanes))
	switch roll := c.random.IntN(200); {
	case roll < 80:
		for range 1 + c.random.IntN(5) {
			c.send(a, b, lane, 4+c.random.IntN(1<<c.random.IntN(15)))
		}
	case roll < 110:
		c.datagrams++
		a.SendDatagram(b.session, numbered(c.datagrams, c.random.IntN(MaxDatagram+1)))
	case roll < 125:
		c.cuts[[2]*node{a, b}] = true
	case roll < 130:
		clear(c.cuts)
	case roll < 140:
		a.Discard(b.session, lane)
		log := c.sent[a.session][stream{b.session, lane}]
		for i := range log {
			log[i].spare = true
		}
	case roll < 160 && len(c.recorded) > 0:
		for range 20 {
			f := c.recorded[c.random.IntN(len(c.recorded))]
			if c.random.IntN(2) == 0 {
				f.from = a.addr
			}
			c.deliver(f)
		}
	case roll < 165:
		a.SetRelays([]ids.Session{b.session})
	case roll < 170:
		c.rotate()
	case roll < 172:
		a.addr, b.addr = b.addr, a.addr
	case roll < 173:
		c.checkDatagrams(a)
		a.restart()
		a.SetKeys(c.keys)
		c.introduce()
	case roll < 180:
		c.sightAll()
	case roll < 182 && !c.keeping:
		a.Keep([]ids.Session{b.session})
		c.run(forgetAfter + time.Duration(c.random.Int64N(int64(time.Second))))
	case roll < 186:
		c.run(300 * ms)
	}
	c.run(time.Duration(c.random.Int64N(int64(5 * ms))))
}

// rotate takes every node, one at a time, through the next stage of a key rotation.
func (c *chaos) rotate() {
	switch old := c.keys; {
	case len(old.Accept) == 0:
		c.keys.Accept = []Key{{old.Send[0] + 1}}
	case old.Accept[0][0] > old.Send[0]:
		c.keys = Keyring{Send: old.Accept[0], Accept: []Key{old.Send}}
	default:
		c.keys.Accept = nil
	}
	for _, n := range c.nodes {
		n.SetKeys(c.keys)
		c.run(ms)
	}
}

func (c *chaos) checkDatagrams(n *node) {
	seen := map[int]bool{}
	for _, msg := range n.datagrams {
		if seen[numberOf(msg)] || !bytes.Equal(msg, numbered(numberOf(msg), len(msg))) {
			c.Fatalf("datagram %d came twice or damaged", numberOf(msg))
		}
		seen[numberOf(msg)] = true
	}
}

func (c *chaos) checkStream(a, b *node, lane Lane) {
	got, gapIn := b.from(a, lane), -1
	for i, m := range c.sent[a.session][stream{b.session, lane}] {
		switch arrived := len(got) > 0 && bytes.Equal(got[0], numbered(i, m.size)); {
		case arrived && gapIn == m.batch:
			c.Fatalf("%v to %v: message %d arrived after a gap among those discarded with it", a.session, b.session, i)
		case arrived:
			got = got[1:]
		case !m.spare:
			c.Fatalf("%v to %v: message %d is lost, damaged or out of order", a.session, b.session, i)
		default:
			gapIn = m.batch
		}
	}
	if len(got) > 0 {
		c.Fatalf("%v to %v: message %d is repeated, damaged or out of order", a.session, b.session, numberOf(got[0]))
	}
}

func TestLanesAndDatagramsKeepTheirPromisesUnderFaults(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := runChaos(t, seed, seed%3 > 0)
			c.eachStream(c.checkStream)
			for _, n := range c.nodes {
				c.checkDatagrams(n)
			}
		})
	}
}

func TestSameSeedSendsSamePackets(t *testing.T) {
	if !reflect.DeepEqual(runChaos(t, 7, true).recorded, runChaos(t, 7, true).recorded) {
		t.Fatal("two runs with one seed differ")
	}
}
