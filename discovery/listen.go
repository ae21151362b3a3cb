package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/peer/peer/internal/udp"
)

// freePortTries bounds the search for a port that is free for both UDP and TCP.
const freePortTries = 32

// listen binds one port number for UDP and TCP.
func listen(bind netip.Addr, port uint16) (*udp.Socket, net.Listener, error) {
	if port == BeaconPort {
		return nil, nil, fmt.Errorf("port %d is kept for multicast beacons: choose another with --port", port)
	}
	first := port
	if port == 0 {
		first = DefaultPort
	}
	socket, listener, err := listenBoth(bind, first)
	for try := 0; port == 0 && try < freePortTries && errors.Is(err, syscall.EADDRINUSE); try++ {
		socket, listener, err = listenBoth(bind, 0)
	}
	switch {
	case err == nil:
		return socket, listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, nil, fmt.Errorf("port %d is in use: stop the program that has it, or choose another with --port", first)
	}
	return nil, nil, fmt.Errorf("cannot listen on port %d (%s): check --port and --interface", first, rootCause(err))
}

func listenBoth(bind netip.Addr, port uint16) (*udp.Socket, net.Listener, error) {
	socket, err := udp.Listen(bind, port)
	if err != nil {
		return nil, nil, err
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listenOn := func(host netip.Addr) (net.Listener, error) {
		return config.Listen(context.Background(), "tcp", net.JoinHostPort(host.String(), strconv.Itoa(int(socket.Port()))))
	}
	var listener net.Listener
	if bind.IsValid() {
		listener, err = listenOn(bind)
	} else if listener, err = listenOn(netip.IPv6Unspecified()); errors.Is(err, syscall.EAFNOSUPPORT) {
		listener, err = listenOn(netip.IPv4Unspecified())
	}
	if err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	return socket, listener, nil
}
