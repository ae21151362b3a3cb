package discovery

import (
	"fmt"
	"net/netip"
	"strings"
)

// Report is what discovery knows about the network, for status and diagnosis.
type Report struct {
	Port       uint16      `json:"port"`
	Wanted     string      `json:"wanted_interface,omitempty"` // Config.Interface
	Interfaces []Interface `json:"interfaces"`
	Multicast  Multicast   `json:"multicast"`

	// InterfaceError says why the interfaces cannot be listed, if they cannot.
	InterfaceError string `json:"interface_error,omitempty"`

	// Peers counts the sessions that answer.
	Peers int `json:"peers"`

	// Unreachable peers send beacons with our key, but do not answer at their address.
	Unreachable []netip.AddrPort `json:"unreachable,omitempty"`

	// OtherKeys and OtherVersions are neighbours heard in the last minute whose packets cannot be opened.
	OtherKeys     []netip.Addr `json:"other_keys,omitempty"`
	OtherVersions []netip.Addr `json:"other_versions,omitempty"`

	// Junk counts discovery packets and streams that were malformed, replayed or could not be opened.
	Junk uint64 `json:"junk"`

	// JoinFailures lists the join addresses at which no peer answers.
	JoinFailures []JoinFailure `json:"join_failures,omitempty"`

	// GossipError says why state exchanges over TCP keep failing, if they do.
	GossipError string `json:"gossip_error,omitempty"`
}

// Interface is one of this machine's network interfaces.
type Interface struct {
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses,omitempty"`

	// PassedOver says why the interface is not used. It is empty for one in use.
	PassedOver string `json:"passed_over,omitempty"`

	// Beacons is whether beacons go out on it; BeaconError, why they should but do not.
	Beacons     bool   `json:"beacons"`
	BeaconError string `json:"beacon_error,omitempty"`
}

// Multicast says whether beacons arrive.
type Multicast string

// The states of multicast.
const (
	MulticastOff       Multicast = "off"       // by configuration
	MulticastListening Multicast = "listening" // none heard, and none is overdue
	MulticastHeard     Multicast = "heard"     // another peer's beacon arrived lately
	MulticastSilent    Multicast = "silent"    // peers answer, but their beacons do not arrive
)

// JoinFailure is a join address and why it leads to no peer.
type JoinFailure struct {
	Address string `json:"address"`
	Error   string `json:"error"`
}

// Warnings gives one line, with the next step, for each fault. It is empty when all is well.
func (r Report) Warnings() []string {
	var lines []string
	warn := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }

	if line := r.interfaceWarning(); line != "" {
		lines = append(lines, line)
	}
	for _, i := range r.Interfaces {
		if i.BeaconError != "" {
			warn("cannot use multicast on %q (%s): allow UDP port %d, or use --no-multicast with --join", i.Name, i.BeaconError, BeaconPort)
		}
	}
	if r.Peers == 0 && len(r.OtherKeys) > 0 {
		warn("only peers with another key are heard (%s): if they belong to this cluster, copy the same key file to every machine", list(r.OtherKeys))
	}
	if len(r.OtherVersions) > 0 {
		warn("peers with another wire version are heard (%s): if they belong to this cluster, run the same release everywhere", list(r.OtherVersions))
	}
	if len(r.Unreachable) > 0 {
		warn("peers send beacons but do not answer (%s): a port is blocked; allow that UDP port there and UDP port %d here", list(r.Unreachable), r.Port)
	}
	for _, f := range r.JoinFailures {
		warn("cannot join %q (%s): check the address, the firewall, and that a peer with this key runs there", f.Address, f.Error)
	}
	if r.Multicast == MulticastSilent {
		warn("no multicast from other peers is heard, so a restart may not find them: allow UDP port %d, or use --no-multicast with --join", BeaconPort)
	}
	if r.GossipError != "" {
		warn("gossip fails (%s), so addresses spread only by multicast: allow TCP on the peers' ports (%d here)", r.GossipError, r.Port)
	}
	return lines
}

func (r Report) interfaceWarning() string {
	if r.InterfaceError != "" {
		return fmt.Sprintf("cannot list the network interfaces (%s): let the peer open netlink sockets, or use --join", r.InterfaceError)
	}
	var others []string
	for _, i := range r.Interfaces {
		if i.PassedOver == "" {
			return ""
		}
		others = append(others, fmt.Sprintf("%q %s", i.Name, i.PassedOver))
	}
	if r.Wanted == "" {
		return "no network interface is up: waiting for one"
	}
	return fmt.Sprintf("no usable interface matches %q: waiting for one; check --interface (%s)", r.Wanted, list(others))
}

// list names the first few items.
func list[T any](items []T) string {
	const most = 5
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("%d more", len(items)-most))
	}
	return strings.Join(names, ", ")
}
