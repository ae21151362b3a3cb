package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/peer/peer/bench/job"
)

// The floor moves the packets that a lock must, through Go's net package, with
// no logic, encryption or retransmission. It has one client on each host.
const (
	echoPort = 7001
	passPort = 7002
	// A packet is a header, and then an entry for each lock.
	headerSize, entrySize = 32, 24
)

// step is a request to the floor, in the form in which it crosses the socket.
type step [32]byte

const (
	stepAsk byte = iota
	stepTake
	stepPass
)

func newStep(kind byte, j job.Job) (s step) {
	s[0], s[1], s[2] = kind, byte(j.Floor.Asks), byte(max(1, j.Floor.Batch))
	binary.BigEndian.PutUint64(s[8:], uint64(j.End().UnixNano()))
	return s
}

func (s *step) asks() int      { return int(s[1]) }
func (s *step) size() int      { return headerSize + entrySize*int(s[2]) }
func (s *step) end() time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(s[8:]))) }

// floorDriver does a step, here or across the socket.
type floorDriver func(*step) error

func (do floorDriver) locker(j job.Job, _ int) (locker, error) {
	if j.Floor.Pass {
		return &floorLocker{do, newStep(stepTake, j), newStep(stepPass, j)}, nil
	}
	return &floorLocker{do: do, begin: newStep(stepAsk, j)}, nil
}

type floorLocker struct {
	do         floorDriver
	begin, end step
}

func (l *floorLocker) lock(context.Context, string) (grant, error) {
	return grant{held: l.begin[0] == stepTake}, l.do(&l.begin)
}

func (l *floorLocker) unlock(context.Context) error { return l.do(&l.end) }

// floorHost is the floor's stand-in for a peer.
type floorHost struct {
	asking, passing *net.UDPConn
	others          []netip.Addr // the next host first
	buffer          [1500]byte
	end             time.Time
}

func openFloor(setup job.Setup) (floorDriver, error) {
	var conns [3]*net.UDPConn
	for i, port := range []int{0, passPort, echoPort} {
		var err error
		if conns[i], err = net.ListenUDP("udp4", &net.UDPAddr{Port: port}); err != nil {
			return nil, err
		}
	}
	h := &floorHost{asking: conns[0], passing: conns[1]}
	h.others = append(append(h.others, setup.Hosts[setup.Self+1:]...), setup.Hosts[:setup.Self]...)
	listener, err := net.Listen("unix", setup.Peer.Socket)
	if err != nil {
		return nil, err
	}
	go func() { log.Print(echo(conns[2])) }()
	go func() { log.Print(h.serve(listener)) }()
	if setup.Self == 0 {
		// The one packet that is handed round starts here, and rests in a socket between jobs.
		_, err = h.asking.WriteToUDPAddrPort(h.buffer[:headerSize], netip.AddrPortFrom(setup.Hosts[0], passPort))
	}
	return h.do, err
}

func echo(conn *net.UDPConn) error {
	buffer := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return err
		}
		if _, err := conn.WriteToUDPAddrPort(buffer[:n], from); err != nil {
			return err
		}
	}
}

func (h *floorHost) do(s *step) (err error) {
	if end := s.end(); !end.Equal(h.end) {
		h.end = end
		if err := errors.Join(h.passing.SetReadDeadline(end), h.asking.SetReadDeadline(end.Add(patience))); err != nil {
			return err
		}
	}
	switch s[0] {
	case stepTake:
		if _, err = h.passing.Read(h.buffer[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			return errOver
		}
	case stepPass:
		_, err = h.passing.WriteToUDPAddrPort(h.buffer[:s.size()], netip.AddrPortFrom(h.others[0], passPort))
	case stepAsk:
		for i := 0; i < s.asks() && err == nil; i++ {
			_, err = h.asking.WriteToUDPAddrPort(h.buffer[:s.size()], netip.AddrPortFrom(h.others[i], echoPort))
		}
		for i := 0; i < s.asks() && err == nil; i++ {
			_, err = h.asking.Read(h.buffer[:])
		}
	}
	return err
}

// serve does the steps of one client. It answers all but a pass, with 1 if the job is over.
func (h *floorHost) serve(listener net.Listener) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	var request, reply step
	for {
		if _, err := io.ReadFull(conn, request[:]); err != nil {
			return err
		}
		reply[0] = 0
		if err := h.do(&request); errors.Is(err, errOver) {
			reply[0] = 1
		} else if err != nil {
			return err
		}
		if request[0] == stepPass {
			continue
		}
		if _, err := conn.Write(reply[:]); err != nil {
			return err
		}
	}
}

func dialFloor(socket string) (floorDriver, error) {
	conn, err := net.Dial("unix", socket)
	var reply step
	return func(s *step) error {
		if _, err := conn.Write(s[:]); err != nil || s[0] == stepPass {
			return err
		}
		if _, err := io.ReadFull(conn, reply[:]); err != nil || reply[0] == 0 {
			return err
		}
		return errOver
	}, err
}
