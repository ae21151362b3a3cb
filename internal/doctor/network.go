package doctor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/peer/peer"
	"github.com/peer/peer/discovery"
)

// Undecided reports whether the peer has yet to learn if multicast works. It knows within seconds.
func Undecided(d *peer.Diagnostics) bool {
	return d.Network.Multicast == discovery.MulticastListening && d.Network.Beaconing > 0
}

// ShouldListen reports whether overhearing every interface could explain what the peer cannot.
// A peer that is kept to loopback or off multicast gets a doctor that is too.
func ShouldListen(d *peer.Diagnostics) bool {
	n := &d.Network
	return n.Multicast != discovery.MulticastOff && !keptToLoopback(n) &&
		(n.Multicast != discovery.MulticastHeard || lacksMachines(&d.Status))
}

func keptToLoopback(n *discovery.Report) bool {
	return n.Wanted != "" && slices.ContainsFunc(inUse(n), func(i discovery.Interface) bool {
		return slices.ContainsFunc(i.Addresses, netip.Addr.IsLoopback)
	})
}

func inUse(n *discovery.Report) []discovery.Interface {
	return slices.DeleteFunc(slices.Clone(n.Interfaces), func(i discovery.Interface) bool { return i.PassedOver != "" })
}

func lacksMachines(s *peer.Status) bool { return !s.Ready || len(s.Absent) > 0 }

func (r *Report) examineNetwork(d *peer.Diagnostics, heard []discovery.Overheard) {
	n := &d.Network
	// Strangers may be just another cluster, unless this one misses somebody.
	suspect := Note
	if lacksMachines(&d.Status) {
		suspect = Problem
	}
	r.examineStrangers(suspect, n.OtherKeys, n.OtherVersions)
	for _, fault := range n.Faults() {
		if fault.Topic != discovery.TopicKey && fault.Topic != discovery.TopicVersion {
			r.add(Problem, fault.Topic, "%s", fault.Text)
		}
	}
	r.examineInterfaces(suspect, n, heard)
	r.examineMulticast(n, heard)
	if n.Peers == 0 && !d.Status.Ready && !r.explainsSolitude() {
		r.explainSolitude(n)
	}
}

func (r *Report) examineStrangers(level Level, otherKeys []netip.Addr, otherVersions []discovery.Neighbour) {
	if len(otherKeys) > 0 {
		r.add(level, discovery.TopicKey, "peers at %s have another cluster key, so neither side can read the other's packets: "+
			"if they belong to this cluster, give every machine the same key file (after a rotation, the new one) and restart those that change; another cluster on the LAN is harmless", discovery.List(otherKeys))
	}
	if len(otherVersions) > 0 {
		r.add(level, discovery.TopicVersion, "peers with another wire version are heard (%s); this release speaks only version %d, so each side drops the other's packets, whatever the key: "+
			"if they belong to this cluster, upgrade the side with the lower version", discovery.List(otherVersions), peer.WireVersion)
	}
}

func (r *Report) examineInterfaces(suspect Level, n *discovery.Report, heard []discovery.Overheard) {
	used := inUse(n)
	for _, h := range heard {
		isUsed := slices.ContainsFunc(used, func(i discovery.Interface) bool { return i.Name == h.Interface })
		if others := elsewhere(h); n.Wanted != "" && !isUsed && len(others) > 0 {
			r.add(suspect, discovery.TopicInterface, "peers are heard on %q (%s), which --interface %q leaves out: if they belong to this cluster, give --interface %s, or none",
				h.Interface, discovery.List(others), n.Wanted, h.Interface)
		}
	}
	switch {
	case r.has(discovery.TopicInterface):
	case keptToLoopback(n):
		r.add(suspect, discovery.TopicInterface, "--interface %q keeps this peer to loopback: to reach other machines, give the LAN's interface, or none", n.Wanted)
	default:
		var described []string
		for _, i := range used {
			described = append(described, fmt.Sprintf("%s (%s)", i.Name, discovery.List(i.Addresses)))
		}
		r.add(OK, discovery.TopicInterface, "using %s", discovery.List(described))
	}
}

// elsewhere lists the neighbours that are not on this machine.
func elsewhere(h discovery.Overheard) []discovery.Neighbour {
	return slices.DeleteFunc(slices.Clone(h.Neighbours), func(n discovery.Neighbour) bool {
		return slices.Contains(h.Addresses, n.Addr.WithZone(""))
	})
}

func (r *Report) examineMulticast(n *discovery.Report, heard []discovery.Overheard) {
	for _, h := range heard {
		// The system loops the peer's beacons back, so only its own firewall can keep them away.
		// The addresses must match, since the peer may be in a container with an eth0 of its own.
		sends := slices.ContainsFunc(n.Interfaces, func(i discovery.Interface) bool {
			return i.Beacons && i.Name == h.Interface && slices.Contains(h.Addresses, i.Addresses[0])
		})
		if sends && len(h.Neighbours) == 0 && n.Multicast != discovery.MulticastHeard {
			r.add(Problem, discovery.TopicPort, "not even this peer's own beacons arrive on %q, so this machine's firewall has a port blocked: allow UDP port %d, and UDP and TCP port %d",
				h.Interface, discovery.BeaconPort, n.Port)
		}
	}
	switch {
	case r.has(discovery.TopicMulticast):
	case n.Multicast == discovery.MulticastHeard:
		r.add(OK, discovery.TopicMulticast, "beacons from other peers arrive")
	case n.Multicast == discovery.MulticastOff:
		r.add(OK, discovery.TopicMulticast, "turned off: peers are found through --join")
	case n.Peers > 0:
		r.add(Note, discovery.TopicMulticast, "not known to work, since no beacon has come from the peers that answer: keep a --join address on each machine")
	}
}

// explainsSolitude reports whether some problem already says why no other peer answers.
func (r *Report) explainsSolitude() bool {
	causes := []Check{discovery.TopicInterface, discovery.TopicPort, discovery.TopicJoin}
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == Problem && slices.Contains(causes, f.Check) })
}

func (r *Report) explainSolitude(n *discovery.Report) {
	switch {
	case n.Multicast == discovery.MulticastOff:
		r.add(Problem, discovery.TopicJoin, "multicast is off and no other peer has made contact: give --join the address of one")
	case n.Multicast == discovery.MulticastListening && len(n.OtherKeys)+len(n.OtherVersions) == 0:
		r.add(Problem, discovery.TopicMulticast, "no other peer is heard: either none runs on this link, or the network passes no multicast; "+
			"if others run, let UDP port %d through, or give --join the address of one", discovery.BeaconPort)
	}
}
