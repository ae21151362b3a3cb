// Package lab builds a LAN of hosts out of Linux namespaces, runs processes on
// them and breaks the network between them. It needs root, iproute2 and nftables.
//
// The LAN has no uplink and adds nothing to the machine's own network. Its
// namespaces have no names: they and their processes end when this process
// does, however it ends.
package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// Stack says which addresses the hosts have.
type Stack uint8

// The stacks.
const (
	// Dual is the usual LAN: IPv4, and the link-local IPv6 that Linux adds.
	Dual Stack = iota
	IPv4Only
	IPv6Only
)

// Config describes a LAN. No host has a default route or DNS.
type Config struct {
	Stack Stack
	// MTU is 1500 if zero.
	MTU int
}

// Lab is a switch and its hosts. It is safe for concurrent use.
type Lab struct {
	// Dir is scratch space that all hosts see.
	Dir string

	config Config
	net    *os.File // the switch's network namespace

	mu        sync.Mutex
	hosts     []*Host
	processes []*Process
	faults    faults
}

// Check says why this machine cannot have a lab, or returns nil.
func Check() error {
	l, err := New(Config{})
	if err != nil {
		return err
	}
	defer l.Close()
	if _, err := l.AddHost("check"); err != nil {
		return err
	}
	return l.SetLoss(1)
}

// New makes a switch with no hosts.
func New(config Config) (_ *Lab, err error) {
	if config.MTU == 0 {
		config.MTU = 1500
	}
	l := &Lab{config: config}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if l.net, err = newNetwork(); err != nil {
		return nil, fmt.Errorf("cannot make a network namespace, which needs root on Linux: %w", err)
	}
	if l.Dir, err = os.MkdirTemp("", "lab"); err != nil {
		return nil, err
	}
	// The switch itself stays silent, and floods multicast as an unmanaged one does.
	err = setSysctls(l.net, map[string]string{
		"ipv6/conf/default/disable_ipv6":  "1",
		"bridge/bridge-nf-call-arptables": "0",
		"bridge/bridge-nf-call-iptables":  "0",
		"bridge/bridge-nf-call-ip6tables": "0",
	})
	if err != nil {
		return nil, err
	}
	if err := ip(l.net, "link add name switch up type bridge mcast_snooping 0"); err != nil {
		return nil, err
	}
	return l, nil
}

// Processes lists all that have been started, oldest first.
func (l *Lab) Processes() []*Process {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.processes)
}

// Close ends every process and removes the LAN and Dir.
func (l *Lab) Close() error {
	l.mu.Lock()
	hosts := l.hosts
	l.hosts = nil
	l.mu.Unlock()
	for _, h := range hosts {
		h.halt()
		h.net.Close()
	}
	l.net.Close()
	return os.RemoveAll(l.Dir)
}

// setSysctls sets the named files under /proc/sys/net, where the kernel has them.
func setSysctls(net *os.File, values map[string]string) error {
	return inNetwork(net, func() error {
		for name, value := range values {
			if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}

func ip(net *os.File, lines ...string) error {
	return feed(net, strings.Join(lines, "\n"), "ip", "-batch", "-")
}

// feed runs a tool on a script, in a network namespace.
func feed(net *os.File, script, tool string, args ...string) error {
	cmd := exec.Command(tool, args...)
	cmd.Stdin = strings.NewReader(script + "\n")
	return inNetwork(net, func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s %q: %w: %s", tool, script, err, out)
		}
		return nil
	})
}
