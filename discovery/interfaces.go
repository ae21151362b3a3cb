package discovery

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const (
	maxAddresses = 8  // told to others by gossip
	maxPaths     = 64 // interface and family pairs that carry beacons
)

// selector is Config.Interface, parsed. The zero value selects every suitable interface.
type selector struct {
	name     string
	prefix   netip.Prefix
	loopback netip.Addr // if set, the only address that sockets bind
}

func parseSelector(text string) (selector, error) {
	localhost := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if text == "lo" || text == "lo0" {
		return selector{loopback: localhost}, nil
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		text = netip.PrefixFrom(addr, addr.BitLen()).String()
	}
	if !strings.ContainsAny(text, "/ \t\r\n") {
		return selector{name: text}, nil
	}
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return selector{}, fmt.Errorf("interface %q is neither a name nor a CIDR: give one like eth0 or 192.168.1.0/24", text)
	case !prefix.Addr().IsLoopback():
		return selector{prefix: prefix}, nil
	case !prefix.Addr().Is4():
		return selector{}, fmt.Errorf("interface %q cannot carry multicast: use lo", text)
	case prefix.Contains(localhost):
		return selector{loopback: localhost}, nil
	}
	return selector{loopback: prefix.Addr()}, nil
}

// device is a network interface as the system lists it.
type device struct {
	net.Interface
	addrs    []netip.Addr
	enslaved bool // a port of a bridge or bond
}

func listDevices() ([]device, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	enslaved := enslavedInterfaces()
	devices := make([]device, len(interfaces))
	for i, ifi := range interfaces {
		devices[i] = device{Interface: ifi, enslaved: enslaved[ifi.Index]}
		addrs, _ := ifi.Addrs() // it has just gone, then; another scan follows
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				devices[i].addrs = append(devices[i].addrs, prefix.Addr())
			}
		}
	}
	return devices, nil
}

// path is one way to send and hear beacons: an interface and an address family.
type path struct {
	name   string
	index  int
	source netip.Addr
	spare  bool // IPv6 beside IPv4
}

// network is the use that discovery makes of the interfaces.
type network struct {
	interfaces []Interface
	paths      []path
	addrs      []netip.Addr // best first
	zones      []string     // the interfaces on which a link-local address may be
}

func (s selector) choose(devices []device) network {
	// Unless it is asked for, loopback is the last resort for peers on one host.
	anyLAN := slices.ContainsFunc(devices, func(d device) bool {
		_, passedOver := s.judge(d)
		return passedOver == "" && d.Flags&net.FlagLoopback == 0 && d.carriesBeacons()
	})
	var n network
	var tunnelled []netip.Addr
	for _, d := range devices {
		addrs, passedOver := s.judge(d)
		if passedOver == "" && d.Flags&net.FlagLoopback != 0 && anyLAN {
			passedOver = "loopback"
		}
		if passedOver != "" {
			n.interfaces = append(n.interfaces, Interface{Name: d.Name, Addresses: d.addrs, PassedOver: passedOver})
			continue
		}
		n.interfaces = append(n.interfaces, Interface{Name: d.Name, Addresses: addrs})
		if slices.ContainsFunc(d.addrs, isLinkLocal6) {
			n.zones = append(n.zones, d.Name)
		}
		if d.carriesBeacons() {
			n.addrs = append(n.addrs, addrs...)
			n.paths = append(n.paths, d.paths(addrs)...)
		} else {
			tunnelled = append(tunnelled, addrs...)
		}
	}
	n.addrs = append(n.addrs, tunnelled...)
	slices.SortStableFunc(n.addrs, func(a, b netip.Addr) int { return cmp.Compare(addressRank(a), addressRank(b)) })
	n.addrs = bestOfEachRank(n.addrs)
	n.paths = n.paths[:min(len(n.paths), maxPaths)]
	return n
}

// judge returns the addresses to use on d, or why there are none.
func (s selector) judge(d device) (addrs []netip.Addr, passedOver string) {
	isLoopback := d.Flags&net.FlagLoopback != 0
	switch {
	case s.loopback.IsValid() && !isLoopback, s.name != "" && s.name != d.Name:
		return nil, "not selected"
	case d.Flags&net.FlagUp == 0:
		return nil, "down"
	case d.Flags&net.FlagRunning == 0:
		return nil, "no carrier"
	case s.loopback.IsValid():
		return []netip.Addr{s.loopback}, ""
	}
	for _, a := range d.addrs {
		if (!s.prefix.IsValid() || s.prefix.Contains(a)) && (!isLoopback || a.Is4()) {
			addrs = append(addrs, a)
		}
	}
	switch {
	case len(d.addrs) == 0:
		return nil, "no address"
	case len(addrs) == 0:
		return nil, "not selected"
	case s.name == "" && d.enslaved && !slices.ContainsFunc(addrs, netip.Addr.IsGlobalUnicast):
		return nil, "port of a bridge or bond"
	}
	return addrs, ""
}

// carriesBeacons is true of Linux's loopback, though it lacks the multicast flag.
func (d device) carriesBeacons() bool {
	return d.Flags&net.FlagLoopback != 0 || d.Flags&(net.FlagMulticast|net.FlagPointToPoint) == net.FlagMulticast
}

func (d device) paths(addrs []netip.Addr) (paths []path) {
	if i := slices.IndexFunc(addrs, netip.Addr.Is4); i >= 0 {
		paths = append(paths, path{name: d.Name, index: d.Index, source: addrs[i]})
	}
	// A link-local source needs no route back, and outlasts renumbering.
	i := slices.IndexFunc(addrs, isLinkLocal6)
	if i < 0 {
		i = slices.IndexFunc(addrs, netip.Addr.Is6)
	}
	if i >= 0 {
		paths = append(paths, path{name: d.Name, index: d.Index, source: addrs[i], spare: len(paths) > 0})
	}
	return paths
}

func isLinkLocal6(a netip.Addr) bool { return a.Is6() && a.IsLinkLocalUnicast() }

func addressRank(a netip.Addr) int {
	switch {
	case a.IsLoopback():
		return 3
	case isLinkLocal6(a):
		return 2
	case a.Is6():
		return 1
	}
	return 0
}

// bestOfEachRank cuts a sorted list to maxAddresses, from its longest ranks, so
// that a host full of IPv4 container bridges still tells of its IPv6 LAN.
func bestOfEachRank(addrs []netip.Addr) []netip.Addr {
	for len(addrs) > maxAddresses {
		var counts [4]int
		worst := 0
		for i, a := range addrs {
			counts[addressRank(a)]++
			if counts[addressRank(a)] == slices.Max(counts[:]) {
				worst = i
			}
		}
		addrs = slices.Delete(addrs, worst, worst+1)
	}
	return addrs
}

// localize gives each link-local address every zone in which it might be.
func (n *network) localize(addrs []netip.AddrPort) (local []netip.AddrPort) {
	for _, a := range addrs {
		if !isLinkLocal6(a.Addr()) || a.Addr().Zone() != "" {
			local = append(local, a)
			continue
		}
		for _, zone := range n.zones {
			local = append(local, netip.AddrPortFrom(a.Addr().WithZone(zone), a.Port()))
		}
	}
	return local[:min(len(local), maxLeads)]
}
