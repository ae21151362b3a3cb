package discovery

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func fakeDevice(name string, flags net.Flags, addrs ...string) device {
	d := device{Name: name, Flags: flags}
	for _, a := range addrs {
		d.addrs = append(d.addrs, netip.MustParseAddr(a))
	}
	return d
}

func TestChoiceOfInterfaces(t *testing.T) {
	const up = net.FlagUp | net.FlagRunning | net.FlagMulticast
	lo := fakeDevice("lo", net.FlagUp|net.FlagRunning|net.FlagLoopback, "127.0.0.1", "::1")
	veth := fakeDevice("veth1", up, "fe80::9")
	veth.enslaved = true
	laptop := []device{
		lo,
		fakeDevice("tun0", up|net.FlagPointToPoint, "10.8.0.2"),
		fakeDevice("eth0", up, "fe80::1", "192.168.1.5"),
		fakeDevice("docker0", net.FlagUp|net.FlagMulticast, "172.17.0.1"),
		veth,
	}
	for _, c := range []struct {
		selector      string
		devices       []device
		beacons, told string
	}{
		{"", laptop, "[192.168.1.5 fe80::1]", "[192.168.1.5 10.8.0.2 fe80::1]"},
		{"tun0", laptop, "[]", "[10.8.0.2]"},
		{"192.168.1.0/24", laptop, "[192.168.1.5]", "[192.168.1.5]"},
		{"192.168.1.5", laptop, "[192.168.1.5]", "[192.168.1.5]"},
		{"lo", laptop, "[127.0.0.1]", "[127.0.0.1]"},
		{"127.0.0.0/8", laptop, "[127.0.0.1]", "[127.0.0.1]"},
		{"127.0.0.7/32", laptop, "[127.0.0.7]", "[127.0.0.7]"},
		{"eth9", laptop, "[]", "[]"},
		{"", []device{lo}, "[127.0.0.1]", "[127.0.0.1]"},
		{"", []device{lo, fakeDevice("eth0", up, "fd00::5", "fe80::1")}, "[fe80::1]", "[fd00::5 fe80::1]"},
	} {
		s, err := parseSelector(c.selector)
		if err != nil {
			t.Fatal(err)
		}
		n := s.choose(c.devices)
		var sources []netip.Addr
		for _, p := range n.paths {
			sources = append(sources, p.source)
		}
		if fmt.Sprint(sources) != c.beacons || fmt.Sprint(n.addrs) != c.told || len(n.interfaces) != len(c.devices) {
			t.Errorf("%q: beacons from %v, tells of %v; want %s and %s", c.selector, sources, n.addrs, c.beacons, c.told)
		}
	}
}

func TestManyBridgesDoNotHideIPv6(t *testing.T) {
	const up = net.FlagUp | net.FlagRunning | net.FlagMulticast
	devices := []device{fakeDevice("eth0", up, "fd00::5")}
	for i := range 20 {
		devices = append(devices, fakeDevice(fmt.Sprint("br", i), up, fmt.Sprintf("172.%d.0.1", 17+i)))
	}
	if addrs := (selector{}).choose(devices).addrs; len(addrs) != maxAddresses || !slices.Contains(addrs, devices[0].addrs[0]) {
		t.Fatalf("tells of %v", addrs)
	}
}

func TestLinkLocalAddressesGetOurZones(t *testing.T) {
	told := []netip.AddrPort{netip.MustParseAddrPort("[fe80::1%theirs]:1"), address(0)}
	addrs, err := readAddresses(appendAddresses(nil, told))
	n := network{zones: []string{"eth0", "eth1"}}
	if got := fmt.Sprint(n.localize(addrs)); err != nil || got != "[[fe80::1%eth0]:1 [fe80::1%eth1]:1 192.0.2.1:7420]" {
		t.Fatal(got, err)
	}
}

func TestJoinSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"host1": "host1 7420", " a.example:9\r": "a.example 9", "10.0.0.1": "10.0.0.1 7420",
		"fd00::1": "fd00::1 7420", "[fd00::1]": "fd00::1 7420", "[fe80::1%eth0]:9": "fe80::1%eth0 9",
	} {
		got, err := parseJoins([]string{text}, false)
		if err != nil || fmt.Sprint(got[0].host, " ", got[0].port) != want {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", ":9", "a:", "a:0", "a:65536", "a:b:c", "a b", "a,b", "http://a", "10.0.0.256", "7420", "0.0.0.0", "a\x1bb"} {
		if _, err := parseJoins([]string{text}, false); err == nil || strings.ContainsRune(err.Error(), 0x1b) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
