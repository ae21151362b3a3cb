package discovery

import (
	"encoding/binary"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openChangeFeed returns a socket that has something to read whenever an interface or address changes.
func openChangeFeed() (*os.File, error) {
	return openSocket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE, func(fd int) error {
		groups := unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR
		return unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: uint32(groups)})
	})
}

// hearOwnInterfaceOnly stops an IPv4 socket from getting a group's packets from
// interfaces on which only other sockets have joined it.
func hearOwnInterfaceOnly(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0)
}

// enslavedInterfaces lists the ports of bridges and bonds by index, as far as the kernel tells.
func enslavedInterfaces() map[int]bool {
	dump, _ := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC)
	links, _ := syscall.ParseNetlinkMessage(dump)
	enslaved := map[int]bool{}
	for _, link := range links {
		if link.Header.Type != unix.RTM_NEWLINK {
			continue
		}
		attributes, _ := syscall.ParseNetlinkRouteAttr(&link)
		for _, a := range attributes {
			if a.Attr.Type == unix.IFLA_MASTER {
				enslaved[int(binary.NativeEndian.Uint32(link.Data[4:]))] = true // ifinfomsg.ifi_index
			}
		}
	}
	return enslaved
}
