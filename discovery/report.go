package discovery

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/peer/peer/wire"
)

// Report is what discovery knows about the network, for status and diagnosis.
type Report struct {
	Port       uint16      `json:"port"`
	Wanted     string      `json:"wanted_interface,omitempty"` // Config.Interface
	Interfaces []Interface `json:"interfaces"`
	Multicast  Multicast   `json:"multicast"`

	// InterfaceError says why the interfaces cannot be listed, if they cannot.
	InterfaceError string `json:"interface_error,omitempty"`

	// Peers counts the sessions that answer; Beaconing, those of them that have multicast on.
	Peers     int `json:"peers"`
	Beaconing int `json:"beaconing"`

	// Unreachable peers send beacons with our key, but do not answer at their address.
	Unreachable []netip.AddrPort `json:"unreachable,omitempty"`

	// OtherKeys and OtherVersions are neighbours heard in the last minute whose packets cannot be opened.
	OtherKeys     []netip.Addr `json:"other_keys,omitempty"`
	OtherVersions []Neighbour  `json:"other_versions,omitempty"`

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

// Topic is what a Warning is about.
type Topic string

// The topics of warnings.
const (
	TopicInterface Topic = "interface"
	TopicMulticast Topic = "multicast"
	TopicKey       Topic = "key"
	TopicVersion   Topic = "version"
	TopicPort      Topic = "port"
	TopicJoin      Topic = "join"
)

// Warning is one fault, as one line with the next step.
type Warning struct {
	Topic Topic
	Text  string
}

// Warnings gives the text of each fault. It is empty when all is well.
func (r Report) Warnings() (lines []string) {
	for _, w := range r.Faults() {
		lines = append(lines, w.Text)
	}
	return lines
}

// Faults lists what is wrong.
func (r Report) Faults() (all []Warning) {
	warn := func(topic Topic, format string, args ...any) {
		all = append(all, Warning{topic, fmt.Sprintf(format, args...)})
	}

	if line := r.interfaceWarning(); line != "" {
		warn(TopicInterface, "%s", line)
	}
	for _, i := range r.Interfaces {
		if i.BeaconError != "" {
			warn(TopicMulticast, "cannot use multicast on %q (%s): allow UDP port %d, or use --no-multicast with --join", i.Name, i.BeaconError, BeaconPort)
		}
	}
	if r.Peers == 0 && len(r.OtherKeys) > 0 {
		warn(TopicKey, "only peers with another key are heard (%s): if they belong to this cluster, copy the same key file to every machine", List(r.OtherKeys))
	}
	if len(r.OtherVersions) > 0 {
		warn(TopicVersion, "peers with another wire version are heard (%s), and this one reads only version %d: if they belong to this cluster, run the same release everywhere", List(r.OtherVersions), wire.Version)
	}
	if len(r.Unreachable) > 0 {
		warn(TopicPort, "peers send beacons but do not answer (%s): a port is blocked; allow that UDP port there and UDP port %d here", List(r.Unreachable), r.Port)
	}
	for _, f := range r.JoinFailures {
		warn(TopicJoin, "cannot join %q (%s): check the address, the firewall, and that a peer with this key runs there", f.Address, f.Error)
	}
	if r.Multicast == MulticastSilent {
		warn(TopicMulticast, "no multicast from other peers is heard, so a restart may not find them: allow UDP port %d, or use --no-multicast with --join", BeaconPort)
	}
	if r.GossipError != "" {
		warn(TopicPort, "gossip fails (%s), so addresses spread only by multicast: allow TCP on the peers' ports (%d here)", r.GossipError, r.Port)
	}
	return all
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
	return fmt.Sprintf("no usable interface matches %q: waiting for one; check --interface (%s)", r.Wanted, List(others))
}

// List names the first few items, for a warning.
func List[T any](items []T) string {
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
