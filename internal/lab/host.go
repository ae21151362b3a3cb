package lab

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
)

// Host is one machine, with its own network card (eth0), host name, mounts and
// process table. It shares the files of the real machine.
type Host struct {
	Name string
	// Dir is the working and home directory of its processes.
	Dir string

	lab    *Lab
	number int
	net    *os.File

	mu     sync.Mutex
	addr   netip.Addr
	system *system // nil while the power is off
}

// AddHost plugs in a new host and powers it on. Names may repeat. The nth host
// has the address Address(n).
func (l *Lab) AddHost(name string) (*Host, error) {
	net, err := newNetwork()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	h := &Host{Name: name, lab: l, number: len(l.hosts) + 1, net: net}
	h.Dir = filepath.Join(l.Dir, h.port())
	l.hosts = append(l.hosts, h)
	l.mu.Unlock()

	if err := os.Mkdir(h.Dir, 0o755); err != nil {
		return nil, err
	}
	if l.config.Stack == IPv4Only {
		if err := setSysctls(net, map[string]string{"ipv6/conf/default/disable_ipv6": "1"}); err != nil {
			return nil, err
		}
	}
	if err := h.fitCard(); err != nil {
		return nil, err
	}
	if err := h.SetAddr(l.Address(h.number)); err != nil {
		return nil, err
	}
	return h, h.PowerOn()
}

// Address is the nth address of the LAN's subnet.
func (l *Lab) Address(n int) netip.Addr {
	if l.config.Stack == IPv6Only {
		return netip.AddrFrom16([16]byte{0: 0xfd, 1: 0x77, 14: byte(n >> 8), 15: byte(n)})
	}
	return netip.AddrFrom4([4]byte{10, 77, byte(n >> 8), byte(n)})
}

// port names the switch's end of the host's cable.
func (h *Host) port() string { return fmt.Sprintf("host%d", h.number) }

func (h *Host) fitCard() error {
	err := ip(h.lab.net, fmt.Sprintf("link add name %s mtu %d master switch type veth peer name eth0 mtu %[2]d netns /proc/%d/fd/%d",
		h.port(), h.lab.config.MTU, os.Getpid(), h.net.Fd()))
	if err != nil {
		return err
	}
	return h.IP("link set dev lo up", "link set dev eth0 up")
}

// ReplaceCard gives the host a new eth0, with a new hardware address and index.
func (h *Host) ReplaceCard() error {
	if err := h.IP("link delete dev eth0"); err != nil {
		return err
	}
	if err := h.fitCard(); err != nil {
		return err
	}
	if err := h.SetAddr(h.Addr()); err != nil {
		return err
	}
	return h.Plug()
}

// Addr is the host's address on the LAN.
func (h *Host) Addr() netip.Addr {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.addr
}

// SetAddr replaces the host's address, as DHCP would. The zero Addr leaves it with none.
func (h *Host) SetAddr(addr netip.Addr) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.addr = addr
	lines := []string{"address flush dev eth0 scope global"}
	if addr.Is4() {
		lines = append(lines, fmt.Sprintf("address add %v/16 broadcast + dev eth0", addr))
	} else if addr.Is6() {
		lines = append(lines, fmt.Sprintf("address add %v/64 dev eth0 nodad", addr))
	}
	return h.IP(lines...)
}

// IP runs lines of ip(8) on the host.
func (h *Host) IP(lines ...string) error { return ip(h.net, lines...) }

// Do runs f on a thread in the host's network. Sockets that f itself opens
// stay there; goroutines that it starts run in the real machine's network.
func (h *Host) Do(f func() error) error { return inNetwork(h.net, f) }

// Unplug pulls the host's cable: it sees the carrier go.
func (h *Host) Unplug() error { return ip(h.lab.net, "link set dev "+h.port()+" down") }

// Plug puts the cable back.
func (h *Host) Plug() error { return ip(h.lab.net, "link set dev "+h.port()+" up") }

// PowerOff silences the host and then kills all its processes. Its files stay,
// even those not yet synced; its mounts do not.
func (h *Host) PowerOff() error {
	err := h.Unplug()
	h.halt()
	return err
}

func (h *Host) halt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.system != nil {
		h.system.halt()
		h.system = nil
	}
}

// PowerOn plugs the host in, with nothing running.
func (h *Host) PowerOn() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.system == nil {
		if h.system, err = boot(h.net, h.Name); err != nil {
			return err
		}
	}
	return h.Plug()
}
